package config

import "github.com/reins/reins/services/allowhosts"

// allowHosts checks the entries of sandbox.allowHosts.
func (r *resolver) allowHosts(key string, entries []string) []string {
	if _, err := allowhosts.Parse(entries); err != nil {
		r.fail(key, "has a bad entry, %v", err)
	}
	return entries
}
