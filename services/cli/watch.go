package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/client"
)

// readingTime is how long a request must have been on the screen for an answer to
// count. One that comes sooner was meant for the request before it.
const readingTime = 500 * time.Millisecond

func watchApprovals(ctx context.Context, approver *client.Approver, asJSON bool) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	events := make(chan *pb.Approval)
	go func() {
		end(approver.Watch(ctx, func(approval *pb.Approval) {
			select {
			case events <- approval:
			case <-ctx.Done():
			}
		}))
	}()
	w := &watcher{approver: approver}
	if !asJSON && stdinIsTerminal() {
		w.lines = make(chan string)
		go func() {
			for input := bufio.NewScanner(os.Stdin); input.Scan(); {
				w.lines <- strings.TrimSpace(input.Text())
			}
			end(io.EOF)
		}()
		fmt.Println("Waiting for requests. Ctrl-C ends this.")
	}
	for {
		select {
		case approval := <-events:
			if asJSON {
				printApprovalEvent(ctx, approver, approval)
			} else {
				w.hear(approval)
			}
		case line := <-w.lines:
			w.answer(ctx, line)
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), io.EOF) {
				return nil
			}
			return context.Cause(ctx)
		}
		w.advance(ctx)
	}
}

func printApprovalEvent(ctx context.Context, approver *client.Approver, approval *pb.Approval) {
	if approval.Resolution == nil {
		// If it is resolved already, the brief form is all there is.
		if whole, err := approver.Get(ctx, approval.Id); err == nil {
			approval = whole
		}
	}
	_ = json.NewEncoder(os.Stdout).Encode(struct {
		Event string `json:"event"`
		approvalview.Request
	}{approvalview.EventName(approval.Resolution), approvalview.RequestOf(approval)})
}

// watcher puts one request at a time to a person.
type watcher struct {
	approver *client.Approver
	// lines is nil when there is nobody to ask.
	lines   chan string
	waiting []string
	current *pb.Approval
	shownAt time.Time
	// decided is the last request that this person has answered.
	decided string
}

func (w *watcher) hear(approval *pb.Approval) {
	switch {
	case approval.Resolution == nil:
		w.waiting = append(w.waiting, approval.Id)
	case approval.Id == w.current.GetId():
		fmt.Println()
		printOutcome(approval)
		w.current = nil
	case w.current == nil && approval.Id != w.decided:
		printOutcome(approval)
	}
}

// advance shows the next request that is still pending.
func (w *watcher) advance(ctx context.Context) {
	for w.current == nil && len(w.waiting) > 0 {
		approval, err := w.approver.Get(ctx, w.waiting[0])
		if w.waiting = w.waiting[1:]; err != nil {
			continue
		}
		if fmt.Print("\n" + approvalview.Describe(approval)); w.lines != nil {
			w.current, w.shownAt = approval, time.Now()
			w.prompt()
		}
	}
}

func (w *watcher) prompt() {
	choices := "[y] allow once, "
	for _, offer := range w.current.Subject.Offers {
		choices += map[pb.Scope]string{
			pb.Scope_SCOPE_EXACT: "[a] always, ", pb.Scope_SCOPE_PREFIX: "[prefix] always, ", pb.Scope_SCOPE_PROGRAM: "[program] always, ",
		}[offer.Scope]
	}
	fmt.Print(choices + "[n REASON] deny, [s] skip: ")
}

func (w *watcher) answer(ctx context.Context, line string) {
	if w.current == nil {
		return
	}
	word, rest, _ := strings.Cut(line, " ")
	var d decision
	var err error
	choice := "allow-always"
	switch word = strings.ToLower(word); {
	case time.Since(w.shownAt) < readingTime:
		err = errors.New("that came before this request could be read, so it did not count")
	case word == "s":
		w.current = nil
		return
	case isYes(line):
		choice = "allow-once"
	case word == "n" || word == "no":
		choice, d.reason = "deny", rest
	case word == "a" || word == "prefix" || word == "program":
		if word != "a" {
			d.scope = word
		}
		if rest != "" {
			err = d.lifetime.Set(rest)
		}
	default:
		err = errors.New("answer with one of the words in brackets; after always you may add a duration, such as 8h")
	}
	if err == nil {
		err = d.decide(ctx, w.approver, w.current.Id, choice, func() bool { return w.confirm(ctx) })
	}
	if err != nil {
		notify(status.Convert(err).Message())
		if _, err := w.approver.Get(ctx, w.current.Id); err == nil {
			w.prompt()
			return
		}
	}
	w.current, w.decided = nil, w.current.Id
}

func (w *watcher) confirm(ctx context.Context) bool {
	fmt.Print(confirmRule)
	select {
	case line := <-w.lines:
		return isYes(line)
	case <-ctx.Done():
		return false
	}
}
