package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/selector"
)

// PoolLabel is the label that every node of a pool has, with the pool's name.
const PoolLabel = "pool"

// Workloads says who Kubernetes's service accounts are.
type Workloads struct {
	// Audience is what their tokens must be made out to.
	Audience string `json:"audience"`
	// ServiceAccounts is by "namespace/name".
	ServiceAccounts map[string]ServiceAccount `json:"serviceAccounts"`
}

// ServiceAccount is either an agent, or the nodes of a pool.
type ServiceAccount struct {
	Agent string `json:"agent"`
	Pool  string `json:"pool"`
	// Labels include PoolLabel.
	Labels map[string]string `json:"labels"`
	// PerNode names a node after its machine, as suits a DaemonSet.
	PerNode bool `json:"perNode"`
}

func (r *resolver) workloads(given Workloads) Workloads {
	w := Workloads{Audience: cmp.Or(given.Audience, "reins"), ServiceAccounts: map[string]ServiceAccount{}}
	r.literal("workloads.audience", w.Audience)
	wellFormed := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9-]+/[a-z0-9.-]+$`) })
	for _, name := range slices.Sorted(maps.Keys(given.ServiceAccounts)) {
		key, account := "workloads.serviceAccounts."+name, given.ServiceAccounts[name]
		id, err := identity.ParseName(cmp.Or(account.Agent, account.Pool))
		switch {
		case !wellFormed().MatchString(name):
			r.fail(key, "must be NAMESPACE/NAME, in lower case")
		case (account.Agent == "") == (account.Pool == ""):
			r.fail(key, "needs either an agent or a pool")
		case err != nil:
			r.fail(key, "has a %v", err)
		case account.Agent != "" && (account.Labels != nil || account.PerNode):
			r.fail(key, "is an agent, and labels and perNode are for a pool")
		case account.Agent != "":
			account.Agent = id
		case account.Labels[PoolLabel] != "":
			r.fail(key+".labels."+PoolLabel, "is always the pool's name: remove it")
		default:
			labels := map[string]string{}
			maps.Copy(labels, account.Labels)
			labels[PoolLabel] = id
			if err := selector.CheckLabels(labels); err != nil {
				r.fail(key+".labels", "has a %v", err)
			}
			account.Pool, account.Labels = id, labels
		}
		w.ServiceAccounts[name] = account
	}
	return w
}
