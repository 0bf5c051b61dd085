package runner

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
)

// ownPolicy returns the host's approvals file and the layers that it adds, after an edit if it takes one.
func (r *Runner) ownPolicy(edit *pb.PolicyEdit) (*pb.OwnPolicy, error) {
	own := &pb.OwnPolicy{}
	if edit.Change != nil {
		// Taking an allow rule away loosens nothing, so the gateway's own host lets its operators do that.
		revokes := r.Settings == nil && r.SentApprovals == nil && edit.GetRemove() != "" && edit.RemoveFrom == string(approvalsfile.Allowlist)
		if !r.RemotePolicy && !revokes {
			return nil, rpc.Denied("%s takes no changes of policy from the gateway: run `reins policy` there, or start reins-node with --allow-remote-policy", r.Name)
		}
		var err error
		if own, err = approvalsfile.Apply(r.Home, edit); err != nil {
			return nil, rpc.Invalid("%v", err)
		}
		r.Approvals.Refresh()
	}
	start := &pb.Start{AgentId: edit.Agent, Policy: cmp.Or(edit.Policy, &pb.Policy{})}
	if r.Localize != nil {
		if err := r.Localize(start); err != nil {
			return nil, err
		}
	}
	document, err := os.ReadFile(filepath.Join(r.Home, config.ApprovalsFileName))
	if errors.Is(err, fs.ErrNotExist) {
		document, err = []byte("{}"), nil
	}
	own.Policy, own.Document = start.Policy, document
	return own, err
}

// stale names the host's files that were broken when a start was last judged.
func (r *Runner) stale() error {
	if r.SentApprovals != nil {
		return nil
	}
	err := r.Approvals.Stale()
	if r.Settings != nil {
		err = errors.Join(err, r.Settings.Stale())
	}
	if err != nil {
		return rpc.Conflict("on %s, %s", r.Name, rpc.Text(err.Error()))
	}
	return nil
}
