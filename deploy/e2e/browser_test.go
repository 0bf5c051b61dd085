//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/reins/reins/deploy/harness"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the console's pages, at two widths, light and dark")

const (
	phoneWidth, phoneHeight     = 380, 760
	desktopWidth, desktopHeight = 1200, 800
	// browserPatience is no measure of speed.
	browserPatience = 2 * time.Minute
)

// startChromium starts a browser that ends with the test.
func startChromium(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(harness.Need(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("hide-scrollbars", true), chromedp.WSURLReadTimeout(browserPatience))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	ctx, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// tab is a page of the size of a phone, with cookies and storage of its own.
type tab struct {
	w         *harness.World
	ctx       context.Context
	downloads string
}

// openTab opens an address. A script's error, or anything that the content security policy blocks, fails the test.
func openTab(chromium context.Context, w *harness.World, url string) *tab {
	w.T.Helper()
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithNewBrowserContext(), chromedp.WithNewWindow(true))
	p, messages, heard := &tab{w, ctx, w.T.TempDir()}, chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for message, err := range messages {
			if err != nil {
				return
			} else if message.Source != "network" && message.Type != "debug" && message.Type != "info" {
				w.T.Errorf("the browser says: %v (%s:%d)", message, message.URL, message.Line+1)
			}
		}
	}()
	w.T.Cleanup(func() {
		if w.T.Failed() {
			text, _ := p.evaluate[string](`location.hash + '\n' + document.body.innerText`)
			w.T.Logf("the page: %.4000s", text)
		}
		closeTab()
		<-heard
	})
	p.resize(phoneWidth, phoneHeight)
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	w.Must(err)
	_, err = chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: "allow", BrowserContextID: chromedp.FromContext(ctx).BrowserContextID, DownloadPath: p.downloads,
	})
	w.Must(err)
	// The page may go on to another before it has loaded, so nothing waits for that.
	_, _ = p.evaluate[string](`location.href = $0`, url)
	return p
}

// pageHelpers are there for each expression. A dialog hides what is behind it.
const pageHelpers = `
	const scope = () => [...document.querySelectorAll('dialog[open]')].at(-1) ?? document.body;
	const all = (selector, root = scope()) => [...root.querySelectorAll(selector)].filter(e => e.checkVisibility());
	const named = (name, within = '') => {
		const controls = all(within + ' :is(button, a, summary, label)'), nameOf = e => e.ariaLabel ?? e.textContent;
		return controls.find(e => nameOf(e) === name) ?? controls.find(e => nameOf(e).includes(name));
	};
`

// evaluate runs an expression, in which $0, $1 and $2 are the values.
func (p *tab) evaluate[T any](expression string, values ...string) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, browserPatience)
	defer cancel()
	given, _ := json.Marshal(append([]string{}, values...))
	script := fmt.Sprintf("(async ($0, $1, $2) => {%s return %s})(...%s)", pageHelpers, expression, given)
	return chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func (p *tab) text(expression string, values ...string) string {
	p.w.T.Helper()
	text, err := p.evaluate[string]("String(("+expression+"))", values...)
	p.w.Must(err)
	return text
}

func (p *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.w.T.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, browserPatience)
	defer cancel()
	p.w.Must(chromedp.Do(ctx, actions...))
}

// until waits for an expression to be true.
func (p *tab) until(expression string, values ...string) {
	p.w.T.Helper()
	p.w.Await(fmt.Sprintf("%s with %q", expression, values), func() bool {
		holds, _ := p.evaluate[bool]("Boolean("+expression+")", values...)
		return holds
	})
}

// see waits for each text to show in an element that the selector matches.
func (p *tab) see(selector string, texts ...string) {
	p.w.T.Helper()
	for _, text := range texts {
		p.until(`all($0, document).some(e => e.innerText.includes($1))`, selector, text)
	}
}

func (p *tab) offers(control string) bool { return p.text(`Boolean(named($0))`, control) == "true" }

// tap clicks a control with the mouse, once it takes clicks. One that misses, as the page moves, has no effect and is repeated.
func (p *tab) tap(within, name string) {
	p.w.T.Helper()
	p.w.Await(fmt.Sprintf("a tap on %q in %q", name, within), func() bool {
		at, _ := p.evaluate[[]float64](`(control => {
			if (!control || control.ariaDisabled) return [];
			control.scrollIntoView({block: 'center'});
			window.missed = true;
			removeEventListener('click', window.guard, true);
			addEventListener('click', window.guard = event => {
				window.missed = !control.contains(event.target) || Boolean(control.ariaDisabled);
				if (window.missed) event.preventDefault(), event.stopPropagation();
			}, {capture: true, once: true});
			const {x, y, width, height} = control.getClientRects()[0];
			return [x + width / 2, y + height / 2];
		})(named($0, $1))`, name, within)
		if len(at) == 0 {
			return false
		}
		p.do(chromedp.MouseClickXY(at[0], at[1]))
		missed, _ := p.evaluate[bool](`window.missed === true`)
		return !missed
	})
}

// enter replaces what a field holds, by typing.
func (p *tab) enter(name, text string) {
	p.w.T.Helper()
	p.until(`all('[name=' + $0 + ']').some(field => (field.focus(), field.select(), true))`, name)
	p.do(chromedp.KeyEvent(text))
}

func (p *tab) resize(width, height int64) {
	p.w.T.Helper()
	p.do(chromedp.EmulateViewport(width, height))
}

// inspect checks what must hold on every page, and takes its pictures if asked to.
func (p *tab) inspect(name string) {
	p.w.T.Helper()
	faults := p.text(`[
		...[document.documentElement, ...all('dialog', document)].filter(e => e.scrollWidth > e.clientWidth).map(e => e.tagName + ' scrolls sideways'),
		...all('button, a, input, select, textarea').filter(e => !e.ariaLabel && !e.innerText && !e.labels?.length).map(e => 'no name: ' + e.outerHTML),
		...all('main :is(img, script, iframe, b, style)', document).map(e => 'markup: ' + e.outerHTML),
		...(document.body.textContent.match(/[\u0000-\u0008\u000b-\u001f\u202a-\u202e\u2066-\u2069\u200b]|undefined|\[object|\bNaN\b/g) ?? []).map(text => 'shows ' + escape(text)),
	].join('\n')`)
	if faults != "" {
		p.w.T.Errorf("%s:\n%s", name, faults)
	}
	if *screenshots == "" {
		return
	}
	for _, size := range [][2]int64{{desktopWidth, desktopHeight}, {phoneWidth, phoneHeight}} {
		p.resize(size[0], size[1])
		if p.text(`scope().tagName`) != "DIALOG" {
			height, err := p.evaluate[int64](`Math.min(document.documentElement.scrollHeight, 1400)`)
			p.w.Must(err)
			p.resize(size[0], height)
		}
		p.text(`scrollTo(0, 0), await new Promise(drawn => setTimeout(drawn, 1000))`)
		for _, scheme := range []string{"dark", "light"} {
			_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
			p.w.Must(err)
			picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
			p.w.Must(err)
			p.w.Must(os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, size[0], scheme)), picture, 0o644))
		}
	}
	p.resize(phoneWidth, phoneHeight)
}

// downloaded waits for a file, which the browser gives its name once it is whole.
func (p *tab) downloaded(name string) string {
	p.w.T.Helper()
	var data []byte
	p.w.Await("the download of "+name, func() bool {
		data, _ = os.ReadFile(filepath.Join(p.downloads, name))
		return len(data) > 0
	})
	return string(data)
}
