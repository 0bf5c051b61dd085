package runner

import (
	"cmp"
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/terminal"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
)

// lastFrameWait bounds the wait for a terminal that draws after its programs have gone.
const lastFrameWait = 2 * time.Second

// process is a started command with all that must be cleared away after it.
type process struct {
	tree   *proctree.Tree
	script string
	stdin  stdin
	// inlet is our end of stdin, or nil for /dev/null.
	inlet   *os.File
	outlets []outlet
	pumps   []*pump
	touched atomic.Pointer[touch]

	terminal *terminal.Terminal
	timeline *timeline
	// slave stays open here, or the output would end whenever the command lets go of its terminal for a while.
	slave *os.File
}

// outlet is our end of a pipe for output, with where that goes.
type outlet struct {
	source *os.File
	sink   func([]byte)
}

// touch is when a command was last given input or resized, and how much it had written by then.
type touch struct {
	at    time.Time
	total int64
}

// connect gives the command its three descriptors. The caller closes them, except a terminal.
func (p *process) connect(spec *proctree.Spec, start *pb.Start, log *output.Log) (err error) {
	p.stdin.limit, p.stdin.closed = start.InputBytes, true
	if start.Terminal != nil {
		return p.connectTerminal(spec, start, log)
	}
	if len(start.Input) > 0 || start.OpenStdin {
		if p.inlet, spec.Stdin, err = inputPipe(); err != nil {
			return err
		}
		p.stdin.open(pipeInlet{p.inlet}, start)
	}
	if spec.Stdout, err = p.addOutlet(log, false); err != nil {
		return err
	}
	if spec.Stderr = spec.Stdout; start.Lossless {
		spec.Stderr, err = p.addOutlet(log, true)
	}
	return err
}

func (p *process) addOutlet(log *output.Log, stderr bool) (*os.File, error) {
	ours, theirs, err := outputPipe()
	if err == nil {
		p.outlets = append(p.outlets, outlet{ours, func(data []byte) { log.Append(data, stderr) }})
	}
	return theirs, err
}

// startPumps comes after the start, which would otherwise wait for a thread to be woken for them.
func (p *process) startPumps() {
	for _, o := range p.outlets {
		p.pumps = append(p.pumps, startPump(o.source, o.sink))
	}
}

func (p *process) connectTerminal(spec *proctree.Spec, start *pb.Start, log *output.Log) (err error) {
	answer := p.stdin.answer
	if start.Term != "" {
		answer = nil
	}
	if p.terminal, p.slave, err = terminal.Open(terminal.Size{Cols: int(start.Terminal.Cols), Rows: int(start.Terminal.Rows)}, answer); err != nil {
		return err
	}
	spec.Stdin, spec.Stdout, spec.Stderr, spec.Terminal = p.slave, p.slave, p.slave, true
	spec.Console, p.inlet = p.terminal.Console(), p.terminal.Master()
	p.stdin.open(p.terminal, start)
	p.timeline = newTimeline(start.Terminal)
	// The screen goes first, so that whoever has read some output finds the modes that it set.
	p.pumps = append(p.pumps, startPump(p.inlet, func(data []byte) {
		p.terminal.Feed(data)
		p.timeline.wrote(len(data))
		log.Append(data, false)
	}))
	return nil
}

// close takes the last output, and returns a terminal's last screen. The tree must be gone.
func (p *process) close() (last *pb.Screen) {
	if p.terminal != nil && p.terminal.HangUp() {
		p.pumps[0].awaitEnd(lastFrameWait)
	}
	for _, pump := range p.pumps {
		pump.finish()
	}
	if p.terminal != nil {
		last = screenMessage(p.terminal.Close())
	}
	// Closing a nil or closed file does no harm.
	_, _ = p.inlet.Close(), p.slave.Close()
	p.stdin.close()
	if p.script != "" {
		_ = os.Remove(p.script)
	}
	if p.tree != nil {
		p.tree.Release()
	}
	return last
}

func (p *pump) awaitEnd(limit time.Duration) {
	select {
	case <-p.done:
	case <-time.After(limit):
	}
}

func screenMessage(screen terminal.Screen) *pb.Screen {
	return &pb.Screen{
		Size: &pb.TerminalSize{Cols: int32(screen.Cols), Rows: int32(screen.Rows)}, Text: rpc.Text(screen.Text),
		CursorRow: int32(screen.CursorRow), CursorCol: int32(screen.CursorCol), Alternate: screen.Alternate,
	}
}

// accept picks the form of an input that fits the terminal's modes.
func (p *process) accept(ctx context.Context, input *pb.Input) error {
	if p.terminal != nil && len(input.ApplicationCursor)+len(input.BracketedPaste) > 0 {
		if modes := p.terminal.Modes(); modes.ApplicationCursor && len(input.ApplicationCursor) > 0 {
			input.Data = input.ApplicationCursor
		} else if modes.BracketedPaste && len(input.BracketedPaste) > 0 {
			input.Data = input.BracketedPaste
		}
	}
	return p.stdin.accept(ctx, input)
}

// resize returns the size before.
func (p *process) resize(to *pb.TerminalSize) (*pb.TerminalSize, error) {
	size := p.terminal.Size()
	before := &pb.TerminalSize{Cols: int32(size.Cols), Rows: int32(size.Rows)}
	p.timeline.resized(cmp.Or(to.Cols, before.Cols), cmp.Or(to.Rows, before.Rows))
	return before, p.terminal.Resize(terminal.Size{Cols: int(cmp.Or(to.Cols, before.Cols)), Rows: int(cmp.Or(to.Rows, before.Rows))})
}
