package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/services/environ"
)

const (
	defaultPath = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
	maxState    = 16 << 20
)

// state is what an interactive login shell holds, secrets included, by name.
type state struct {
	functions, aliases, variables, exports map[string]string
	// declarations have the form "declare -FLAGS NAME=VALUE".
	declarations map[string]string
	options      map[string]bool
}

// capture runs the start-up files and ends whatever they started. It returns
// the paths to watch even with an error.
func (s *Source) capture(ctx context.Context) (*state, []string, error) {
	// -l and -i are options like the others, and go before "-c SCRIPT".
	args := s.Shell.Args(s.dialect.capture)
	args = append(args[:len(args)-2], "-l", "-i", "-c", s.dialect.capture)
	spec := proctree.Spec{Path: s.Shell.Path, Args: args, Env: s.loginEnv(), Dir: home(s.Env)}
	if _, err := os.Stat(spec.Dir); err != nil {
		spec.Dir = "/"
	}
	var (
		dump  []byte
		paths []string
	)
	err := s.run(ctx, spec,
		func(stdout io.Reader) { dump, _ = io.ReadAll(io.LimitReader(stdout, maxState)) },
		func(stderr io.Reader) { paths = tracedPaths(stderr, home(s.Env)) })
	if err != nil {
		return nil, paths, err
	}
	st, err := parseState(string(dump))
	return st, paths, err
}

// run returns once the tree has gone and both readers have returned.
func (s *Source) run(ctx context.Context, spec proctree.Spec, stdout, stderr func(io.Reader)) (err error) {
	var finishOut, finishErr func()
	if spec.Stdout, finishOut, err = readPipe(stdout); err != nil {
		return err
	}
	defer finishOut()
	if spec.Stderr, finishErr, err = readPipe(stderr); err != nil {
		return err
	}
	defer finishErr()
	tree, err := s.Launcher.Start(spec)
	if err != nil {
		return err
	}
	defer tree.Release()
	defer tree.End("SIGKILL")
	select {
	case <-tree.Exited():
		return nil
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.Canceled) {
			return ctx.Err()
		}
		return fmt.Errorf("they did not finish in %v; %s", s.hard, advice)
	}
}

const advice = "have them skip that part when $REINS_SNAPSHOT is set"

// readPipe returns the writing end of a pipe that read consumes in a goroutine.
// finish closes the pipe and waits for read.
func readPipe(read func(io.Reader)) (w *os.File, finish func(), err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	var reader sync.WaitGroup
	reader.Go(func() {
		defer r.Close()
		read(r)
	})
	return w, func() {
		_ = w.Close()
		// A process that escaped the tree may hold the pipe open for ever.
		_ = r.SetReadDeadline(time.Now().Add(time.Second))
		reader.Wait()
	}, nil
}

// loginEnv is about what login(1) provides, so nothing leaks in from whatever
// launched the host. Assigning HISTFILESIZE would truncate a real history file.
func (s *Source) loginEnv() []string {
	env := []string{
		"HOME=" + home(s.Env), "SHELL=" + s.Shell.Path, "PATH=" + defaultPath,
		"TERM=xterm", "HISTFILE=/dev/null", "REINS_SNAPSHOT=1",
	}
	for _, name := range []string{"USER", "LOGNAME", "TMPDIR", "ZDOTDIR", "XDG_CONFIG_HOME"} {
		if value := environ.Lookup(s.Env, name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func home(env []string) string {
	if dir := environ.Lookup(env, "HOME"); dir != "" {
		return dir
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return "/"
}

// parseState reads the records that the capture scripts print.
func parseState(dump string) (*state, error) {
	st := &state{
		functions: map[string]string{}, aliases: map[string]string{}, variables: map[string]string{},
		exports: map[string]string{}, declarations: map[string]string{}, options: map[string]bool{},
	}
	for fields := strings.Split(dump, "\x00"); len(fields) > 3; fields = fields[3:] {
		// Copies, so that what is kept does not hold the whole dump in memory.
		name, text := strings.Clone(fields[1]), strings.Clone(fields[2])
		switch fields[0] {
		case "function":
			st.functions[name] = text
		case "alias":
			st.aliases[name] = text
		case "quoted alias":
			_, value, _ := strings.Cut(text, "='")
			st.aliases[name] = strings.ReplaceAll(strings.TrimSuffix(value, "'\n"), `'\''`, "'")
		case "variable":
			st.variables[name] = text
		case "export":
			st.exports[name] = text
		case "declaration":
			st.declarations[name] = text
		case "option":
			st.options[name] = true
		case "end":
			return st, nil
		}
	}
	return nil, errors.New("they ended the shell, as exit and exec do; " + advice)
}
