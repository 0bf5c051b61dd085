package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
)

// maxChanges is how many go into one entry.
const maxChanges = 500

// policyFile is one file of settings on one host.
type policyFile struct {
	// key names it for good, since a node's name can be used again.
	key, host, name string
}

// policies turns versions of files into entries. What it last saw is in the database, so a change made while no gateway ran is found too.
type policies struct {
	mu sync.Mutex
	// unsaved has the latest version of each file for which a write has failed.
	unsaved map[policyFile][]string
	// editors has, by a file's key, who is changing it through the gateway right now.
	editors map[string]*pb.Actor
}

func (l *Log) saw(file policyFile, settings []string) {
	l.policies.mu.Lock()
	l.policies.unsaved[file] = settings
	l.policies.mu.Unlock()
	if l.savePolicies(context.Background()) != nil {
		l.pump.Wake()
	}
}

func (l *Log) savePolicies(ctx context.Context) error {
	l.policies.mu.Lock()
	defer l.policies.mu.Unlock()
	for file, settings := range l.policies.unsaved {
		stored, err := l.db.Query(ctx, store.SQL(`SELECT settings FROM audit_policies WHERE name = $1`, file.key), store.Value[string])
		if err != nil {
			return err
		}
		var writes []store.Statement
		changes := difference(strings.FieldsFunc(strings.Join(stored, ""), func(char rune) bool { return char == '\n' }), settings)
		for some := range slices.Chunk(changes, maxChanges) {
			writes = append(writes, l.Entry(&pb.AuditEntry{
				Kind: pb.AuditKind_AUDIT_KIND_POLICY_CHANGED, Actor: l.policies.editors[file.key], Host: file.host, Target: file.name, Changes: some,
			}))
		}
		if len(writes) > 0 {
			writes = append(writes, store.SQL(`INSERT INTO audit_policies (name, settings) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET settings = $2`,
				file.key, strings.Join(settings, "\n")))
			if _, err := l.db.Write(writes...); err != nil {
				return fmt.Errorf("a change of %s: %w", file.name, err)
			}
		}
		delete(l.policies.unsaved, file)
	}
	return nil
}

// editing credits changes of a file to someone, until done is called.
func (l *Log) editing(file policyFile, who *pb.Actor) (done func()) {
	l.policies.mu.Lock()
	defer l.policies.mu.Unlock()
	l.policies.editors[file.key] = who
	return func() {
		l.policies.mu.Lock()
		defer l.policies.mu.Unlock()
		delete(l.policies.editors, file.key)
	}
}
