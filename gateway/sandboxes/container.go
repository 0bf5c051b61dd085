package sandboxes

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/sandbox"
)

// containers jails with docker or podman. It shares nothing with the engine's machine but folders,
// so that may be a virtual one: the link runs through the stdin and stdout of the engine's program.
type containers struct {
	engine string
	home   home.Dir
	door   *door
}

// container is a sandbox that is known by its name in an engine.
type container struct {
	containers
	record sandbox.Record
	dead   atomic.Bool
	// wake cuts short a pause between relays.
	wake chan struct{}
	// said has its stderr, if this gateway started it, and is complete once detached is closed.
	said     firstBytes
	detached chan struct{}
	detach   context.CancelFunc
}

func (b containers) instance(record sandbox.Record) *container {
	return &container{containers: b, record: record, wake: make(chan struct{}, 1), detached: make(chan struct{}), detach: func() {}}
}

func (b containers) adopt(record sandbox.Record) instance {
	c := b.instance(record)
	close(c.detached)
	b.door.work(c.keepRelaying)
	return c
}

func (b containers) start(ctx context.Context, j jail, record *sandbox.Record) (instance, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("a gateway on Windows has no sandboxes: run it in WSL")
	} else if _, err := os.Stat(j.program); err != nil {
		return nil, fmt.Errorf("a container needs a Linux build of reins-node at %s: `make install` puts it there", j.program)
	}
	engine, err := sandbox.FindEngine(b.engine)
	if err != nil {
		return nil, err
	}
	identity, err := userArguments(ctx, engine, j.container.User)
	if err != nil {
		return nil, engine.Away(err)
	} else if _, err := engine.Ask(ctx, "image", "inspect", "--format", "{{.Id}}", j.container.Image); err != nil {
		return nil, fmt.Errorf("%[1]s has no image %[2]s: build it or run `%[1]s pull %[2]s`, or set sandbox.docker.image (%w)", b.engine, j.container.Image, err)
	}
	expected := &sandbox.Expectation{Limits: cgroupLimits(j.limits), Boot: sandbox.Boot(), Mounts: j.mountIDs}
	j.credential.Container = expected
	credential, err := json.Marshal(j.credential)
	if err != nil {
		return nil, err
	}
	name := j.container.Prefix + record.ID + "-" + strings.ToLower(rand.Text()[:8])
	record.Container = &sandbox.Container{Engine: engine, Name: name}
	if err := record.Save(b.home); err != nil {
		return nil, err
	}
	c := b.instance(*record)
	if err := c.run(ctx, j.runArguments(b.engine, name, identity), credential); err != nil {
		return c, err
	}
	b.door.work(c.keepRelaying)
	return c, nil
}

// run returns once the host listens for relays. The engine's program stays to collect its stderr,
// and the container outlives that.
func (c *container) run(ctx context.Context, args []string, credential []byte) error {
	var attached context.Context
	attached, c.detach = context.WithCancel(c.door.ctx)
	cmd := c.record.Container.Engine.Command(attached, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(credential), &c.said
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	listening := make(chan bool, 1)
	c.door.work(func() {
		defer close(c.detached)
		_, err := io.ReadFull(stdout, make([]byte, len(sandbox.Listening)))
		listening <- err == nil
		_ = cmd.Wait() // said tells why
	})
	select {
	case ok := <-listening:
		if ok {
			return nil
		}
		return c.lastWords()
	case <-ctx.Done():
		return fmt.Errorf("%s did not start the container in time", c.engine)
	}
}

// keepRelaying holds a link open until the container has died or the gateway ends.
func (c *container) keepRelaying() {
	const minPause, maxPause = 20 * time.Millisecond, 10 * time.Second
	ctx := c.door.ctx
	for pause := minPause; ctx.Err() == nil; pause = min(2*pause, maxPause) {
		began := time.Now()
		if c.relay(ctx); time.Since(began) > maxPause {
			pause = minPause
		}
		if c.check(ctx) == nil && !c.alive() {
			return
		}
		select {
		case <-time.After(pause):
		case <-c.wake:
		case <-ctx.Done():
		}
	}
}

// relay carries one connection. Whatever ends it, the next step is to ask the engine.
func (c *container) relay(ctx context.Context) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	stdin, out, inErr := os.Pipe()
	in, stdout, outErr := os.Pipe()
	// The server closes it, once it has read the last results.
	conn := &sandbox.Pipes{In: in, Out: out, Closed: end}
	cmd := c.record.Container.Engine.Command(ctx, "exec", "--interactive", c.record.Container.Name, sandbox.Program, sandbox.RelayFlag)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = cmd.Start()
	}
	if _, _ = stdin.Close(), stdout.Close(); err != nil {
		_ = conn.Close()
		return
	}
	c.door.admit(conn)
	_ = cmd.Wait()
}

func (c *container) check(ctx context.Context) error {
	if c.dead.Load() {
		return nil
	}
	running, err := c.record.Container.Running(ctx)
	if err == nil && !running {
		c.dead.Store(true)
	}
	return err
}

func (c *container) alive() bool { return !c.dead.Load() }

func (c *container) probe(ctx context.Context) error {
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return c.check(ctx)
}

func (c *container) linked() { c.detach() }

func (c *container) lastWords() error {
	select {
	case <-c.detached:
	case <-time.After(startPatience):
	}
	return explain(c.said.String(), "the image must be for this machine's processor, and reins-node a static build, as `make build` makes it",
		"exec format error", sandbox.Program+": no such file")
}

func (c *container) stop(ctx context.Context) error {
	c.detach()
	err := c.record.Stop(ctx, c.home)
	if err == nil {
		c.dead.Store(true)
	}
	return err
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct {
	mu   sync.Mutex
	kept []byte
}

func (f *firstBytes) Write(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kept = append(f.kept, data[:min(len(data), maxLastWords-len(f.kept))]...)
	return len(data), nil
}

func (f *firstBytes) String() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return string(f.kept)
}
