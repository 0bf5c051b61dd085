package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/runview"
)

const (
	// readingTime is how long a request must have been on the screen for an answer to
	// count. One that comes sooner was meant for the request before it.
	readingTime = 500 * time.Millisecond
	refetchWait = time.Second
	maxLine     = 4096
)

// typedLine is an answer, and when it was entered.
type typedLine struct {
	text string
	at   time.Time
}

// readLines passes on a terminal's lines until its input ends. It holds back no part of a line,
// since that would be out of discardTyped's reach.
func readLines(ctx context.Context, lines chan<- typedLine) {
	for buffer := make([]byte, maxLine); ; {
		size, err := os.Stdin.Read(buffer)
		if err != nil {
			return
		}
		if text, entered := strings.CutSuffix(string(buffer[:size]), "\n"); entered {
			select {
			case lines <- typedLine{strings.TrimSpace(text), time.Now()}:
			case <-ctx.Done():
				return
			}
		}
	}
}

// inbox is where requests wait: at the approver, or on this device.
type inbox interface {
	Get(ctx context.Context, id string) (*pb.Approval, error)
	Watch(ctx context.Context, handle func(*pb.Approval)) error
	Answer(ctx context.Context, id string, resolution *pb.Resolution) (*pb.Approval, error)
}

// follow delivers an inbox's events until ctx ends, and calls end if it fails.
func follow(ctx context.Context, requests inbox, end context.CancelCauseFunc) <-chan *pb.Approval {
	events := make(chan *pb.Approval)
	go func() {
		end(requests.Watch(ctx, func(approval *pb.Approval) {
			select {
			case events <- approval:
			case <-ctx.Done():
			}
		}))
	}()
	return events
}

func watchApprovals(ctx context.Context, w *watcher, asJSON bool) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	events := follow(ctx, w.approver, end)
	if !asJSON && stdinIsTerminal() {
		w.lines = make(chan typedLine)
		go func() {
			readLines(ctx, w.lines)
			end(io.EOF)
		}()
		fmt.Println("Waiting for requests. Ctrl-C ends this.")
	}
	for {
		select {
		case approval := <-events:
			if asJSON {
				printApprovalEvent(ctx, w.approver, approval)
			} else {
				w.hear(approval)
			}
		case line := <-w.lines:
			w.answer(ctx, line)
		case <-w.refetch:
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), io.EOF) {
				return nil
			}
			return context.Cause(ctx)
		}
		w.advance(ctx)
	}
}

func printApprovalEvent(ctx context.Context, approver inbox, approval *pb.Approval) {
	if approval.Resolution == nil {
		// If it is resolved already, the brief form is all there is.
		if whole, err := approver.Get(ctx, approval.Id); err == nil {
			approval = whole
		}
	}
	_ = runview.JSONLine(os.Stdout, struct {
		Event string `json:"event"`
		approvalview.Request
	}{approvalview.EventName(approval.Resolution), approvalview.RequestOf(approval)})
}

// watcher puts one request at a time to a person.
type watcher struct {
	approver inbox
	onDevice bool
	// lines is nil when there is nobody to ask.
	lines   chan typedLine
	waiting []string
	current *pb.Approval
	shownAt time.Time
	// decided is the last request that this person has answered.
	decided string
	// refetch fires while a waiting request could not be fetched.
	refetch <-chan time.Time
	// leftover is set while the terminal may hold the start of an answer to an earlier request.
	leftover bool
}

func (w *watcher) hear(approval *pb.Approval) {
	switch {
	case approval.Resolution == nil:
		w.waiting = append(w.waiting, approval.Id)
	case approval.Id == w.current.GetId():
		fmt.Println()
		printOutcome(approval)
		w.current, w.leftover = nil, !discardTyped()
	case w.current == nil && approval.Id != w.decided:
		printOutcome(approval)
	}
}

// advance shows the next request that is still pending. One that can't be fetched keeps its place.
func (w *watcher) advance(ctx context.Context) {
	failing := w.refetch != nil
	w.refetch = nil
	for i := 0; w.current == nil && i < len(w.waiting); {
		approval, err := w.approver.Get(ctx, w.waiting[i])
		if err != nil && !client.IsSettled(err) {
			if !failing && ctx.Err() == nil {
				notify(fmt.Sprintf("request %s can't be shown yet: %s", w.waiting[i], status.Convert(err).Message()))
			}
			failing, w.refetch = true, time.After(refetchWait)
			i++
			continue
		}
		if w.waiting = slices.Delete(w.waiting, i, i+1); err == nil {
			w.show(approval)
		}
	}
}

func (w *watcher) show(approval *pb.Approval) {
	if fmt.Print("\n" + approvalview.Describe(approval)); w.lines != nil {
		discardTyped()
		w.current, w.shownAt = approval, time.Now()
		w.prompt()
	}
}

func (w *watcher) prompt() {
	choices := "[y] allow once, "
	for _, offer := range w.current.Subject.Offers {
		choices += map[pb.Scope]string{
			pb.Scope_SCOPE_EXACT: "[a] always, ", pb.Scope_SCOPE_PREFIX: "[prefix] always, ", pb.Scope_SCOPE_PROGRAM: "[program] always, ",
		}[offer.Scope]
	}
	if w.current.Subject.DeviceOnly && !w.onDevice {
		choices = ""
	}
	fmt.Print(w.current.Id + ": " + choices + "[n REASON] deny, [s] skip: ")
}

func (w *watcher) answer(ctx context.Context, line typedLine) {
	leftover := w.leftover
	if w.leftover = false; w.current == nil {
		return
	}
	word, rest, _ := strings.Cut(line.text, " ")
	var d decision
	var err error
	choice := "allow-always"
	switch word = strings.ToLower(word); {
	case leftover:
		err = errors.New("that may have been begun for the request before, so it did not count")
	case line.at.Sub(w.shownAt) < readingTime:
		err = errors.New("that came before this request could be read, so it did not count")
	case word == "s":
		w.current = nil
		return
	case isYes(line.text):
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
		if _, err := w.approver.Get(ctx, w.current.Id); !client.IsSettled(err) {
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
		return isYes(line.text)
	case <-ctx.Done():
		return false
	}
}
