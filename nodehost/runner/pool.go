package runner

import (
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/grant"
)

// maxGranted bounds the agents whose grants are kept verified.
const maxGranted = 256

// granted has each agent's last grants, since verifying and compiling them costs more than a command.
type granted struct {
	mu      sync.Mutex
	byAgent map[string]grantedFile
}

type grantedFile struct {
	grants       []*pb.Grant
	file, merged *config.Approvals
}

func sameGrant(a, b *pb.Grant) bool { return proto.Equal(a, b) }

// withGrants adds to a file the rules of those grants of a start that hold for this pool.
func (r *Runner) withGrants(file *config.Approvals, start *pb.Start) (*config.Approvals, error) {
	if r.Pool == "" || len(start.Grants) == 0 {
		return file, nil
	}
	r.granted.mu.Lock()
	defer r.granted.mu.Unlock()
	if last := r.granted.byAgent[start.AgentId]; last.file == file && slices.EqualFunc(last.grants, start.Grants, sameGrant) {
		return last.merged, nil
	}
	key, err := r.ApproverKey()
	if err != nil {
		return nil, err
	}
	merged, own := *file, file.Agents[start.AgentId]
	own.Allowlist = slices.Clone(own.Allowlist)
	for _, signed := range start.Grants {
		rules, err := grant.Verify(key, signed, r.Pool, start.AgentId)
		if err != nil {
			r.Log.Warn("ignoring a grant from the gateway", "reason", err)
		}
		own.Allowlist = append(own.Allowlist, rules...)
	}
	merged.Agents = map[string]config.AgentApprovals{}
	maps.Copy(merged.Agents, file.Agents)
	merged.Agents[start.AgentId] = own
	if r.granted.byAgent == nil || len(r.granted.byAgent) >= maxGranted {
		r.granted.byAgent = map[string]grantedFile{}
	}
	r.granted.byAgent[start.AgentId] = grantedFile{start.Grants, file, &merged}
	return &merged, nil
}

// Refuse has every later start fail, and lets those before it go on.
func (r *Runner) Refuse() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

// Busy reports whether any run is past asking for approval, and not yet committed.
func (r *Runner) Busy() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, run := range r.runs {
		if !run.asking.Load() {
			return true
		}
	}
	return false
}
