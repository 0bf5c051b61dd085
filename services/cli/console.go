package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/pkg/browser"
	"github.com/skip2/go-qrcode"
	"github.com/spf13/cobra"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/person"
	"github.com/reins/reins/services/runview"
)

const howToExpose = `Only the gateway's machine can reach the console. For a phone, and a QR code here, set in reins.json:
  approver.publicUrl  the https:// address that people open
  approver.listen     the host:port that it leads to
  approver.tls        certFile and keyFile; or, behind a proxy that has them, approver.behindTlsProxy
Then run ` + "`reins down` and `reins up`."

func consoleCommand() *cobra.Command {
	var printURL bool
	var levelName string
	cmd := &cobra.Command{
		Use: "console", Short: "Open the web console by a one-time link", Args: cobra.NoArgs,
		Example: `  reins console
  reins console --print-url --level viewer`,
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			level, known := pb.AccessLevel_value["ACCESS_LEVEL_"+strings.ToUpper(levelName)]
			if levelName != "" && (!known || level == 0) {
				return fmt.Errorf("the level must be viewer, approver or admin, not %q", levelName)
			}
			approver, err := client.ConnectApprover(ctx, client.Options{})
			if err != nil {
				return err
			}
			defer approver.Close()
			newLink := func() (string, bool, error) { return newConsoleLink(ctx, gateway, approver, pb.AccessLevel(level)) }
			if !printURL {
				return openConsole(newLink)
			}
			link, _, err := newLink()
			if err == nil {
				fmt.Println(link)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&printURL, "print-url", false, "print the link, and open no browser")
	cmd.Flags().StringVar(&levelName, "level", "", "sign in as a viewer or an approver, if that is less than you may")
	return cmd
}

// newConsoleLink tells gateway and approver each its own hash, so that neither can open the link without the other.
func newConsoleLink(ctx context.Context, gateway *client.Client, approver *client.Approver, level pb.AccessLevel) (link string, public bool, err error) {
	secret := rand.Text()
	if _, err := gateway.People().OfferLink(ctx, &pb.OfferLinkRequest{CodeHash: person.Hash(person.GatewayCode(secret)), Level: level}); err != nil {
		return "", false, err
	}
	console, err := approver.Console().RegisterLink(ctx, &pb.RegisterLinkRequest{SecretHash: person.Hash(secret), Level: level})
	return runview.OneLine(console.GetUrl(), 2000) + "/signin#" + secret, console.GetPublic(), err
}

// openConsole makes a link for each way in, since each works once.
func openConsole(newLink func() (string, bool, error)) error {
	link, public, err := newLink()
	if err != nil {
		return err
	}
	fmt.Printf("This link signs you in once, within %.0f minutes:\n\n  %s\n\n", person.LinkLifetime.Minutes(), link)
	if !public {
		fmt.Println(howToExpose)
	} else if code, err := qrcode.New(link, qrcode.Low); err == nil {
		// Black on white, whatever the terminal's colours are.
		for line := range strings.Lines(code.ToSmallString(true)) {
			fmt.Printf("\x1b[30;107m%s\x1b[0m\n", strings.TrimSuffix(line, "\n"))
		}
	}
	// On another machine, a link to loopback leads to whatever listens there.
	remote, err := remoteContext()
	if err != nil || remote != nil && !public || runtime.GOOS == "linux" && os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		return err
	}
	if link, _, err = newLink(); err != nil {
		return err
	} else if err := openBrowser(link); err != nil {
		notify(fmt.Sprintf("could not start a browser (%v): open the link yourself", err))
	}
	return nil
}

// openBrowser goes by way of a private file, since every user can read a program's arguments.
func openBrowser(link string) error {
	dir, err := home.Find()
	if err != nil {
		return err
	}
	path := filepath.Join(dir.Run(), "console.html")
	if err := home.WriteFile(path, fmt.Appendf(nil, `<!doctype html><meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(link))); err != nil {
		return err
	}
	browser.Stdout, browser.Stderr = nil, nil
	return browser.OpenFile(path)
}
