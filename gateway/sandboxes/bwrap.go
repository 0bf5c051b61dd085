package sandboxes

import (
	"bytes"
	"context"
	"os"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/sandbox"
)

// bwrap jails with bubblewrap. Its sandboxes link to a socket that they have mounted.
type bwrap struct{ home home.Dir }

func (b bwrap) adopt(record sandbox.Record) instance { return &process{home: b.home, record: record} }

// process is a sandbox that is known by its first process.
type process struct {
	home   home.Dir
	record sandbox.Record
	// said has its stderr, if this gateway started it.
	said *os.File
}

func (p *process) alive() bool { return p.record.Alive() }

func (*process) probe(context.Context) error { return nil }

func (p *process) lastWords() error {
	buffer := make([]byte, maxLastWords)
	size, _ := p.said.ReadAt(buffer, 0)
	text, _, _ := bytes.Cut(buffer[:size], []byte{0})
	return explain(string(text),
		"bubblewrap needs user namespaces: see the sysctls user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, or the container's security profile",
		"namespace", "uid map", "Operation not permitted")
}

func (p *process) stop(ctx context.Context) error {
	_ = p.said.Close() // It may be nil or closed.
	return p.record.Stop(ctx, p.home)
}
