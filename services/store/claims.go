package store

import (
	"context"
	"database/sql"
	"maps"
	"slices"
)

const claimsTopic = "claims"

// Claim gives something to one replica, until that releases it or dies.
type Claim struct {
	Owner Peer
	// Active is a flag that the owner shows to the others.
	Active bool
}

// Claim takes a name if it is free, and reports whether this replica has it.
func (r *Replica) Claim(name string) (bool, error) {
	if claim, taken := r.Claimed(name); taken && claim.Owner.ID != r.ID {
		return false, nil
	}
	// The update changes nothing, and makes a claim that is ours already count.
	changed, err := r.db.Write(SQL(`INSERT INTO claims (name, replica) VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET replica = $2 WHERE claims.replica = $2`, name, r.ID).Announcing(claimsTopic, name))
	return changed == 1 && err == nil, err
}

// Release frees a name that this replica has.
func (r *Replica) Release(name string) error {
	_, err := r.db.Write(SQL(`DELETE FROM claims WHERE name = $1 AND replica = $2`, name, r.ID).Announcing(claimsTopic, name))
	return err
}

// SetActive sets the flag of a claim that this replica has.
func (r *Replica) SetActive(name string, active bool) error {
	_, err := r.db.Write(SQL(`UPDATE claims SET active = $3 WHERE name = $1 AND replica = $2`, name, r.ID, active).Announcing(claimsTopic, name))
	return err
}

// Claimed returns the claim on a name, as last heard.
func (r *Replica) Claimed(name string) (claim Claim, taken bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	claim, taken = r.claims[name]
	return claim, taken
}

// OnClaim sets the function that hears when Claimed changes for a name. It must not wait for the database.
func (r *Replica) OnClaim(changed func(name string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onClaim = changed
}

func (r *Replica) loadClaims(ctx context.Context, name string) error {
	const selectClaims = `SELECT name, replica, address, active FROM claims JOIN replicas ON id = replica`
	statement, stale := SQL(selectClaims), func(string, Claim) bool { return true }
	if name != "" {
		statement, stale = SQL(selectClaims+` WHERE name = $1`, name), nil
	}
	// A nil entry drops the claim.
	found := map[string]*Claim{name: nil}
	_, err := r.db.Query(ctx, statement, func(rows *sql.Rows) (name string, err error) {
		claim := &Claim{}
		err = rows.Scan(&name, &claim.Owner.ID, &claim.Owner.Address, &claim.Active)
		found[name] = claim
		return name, err
	})
	if err == nil {
		r.replaceClaims(found, stale)
	}
	return err
}

// replaceClaims applies what was found, and drops the other claims that stale picks.
func (r *Replica) replaceClaims(found map[string]*Claim, stale func(string, Claim) bool) {
	r.mu.Lock()
	changed, tell := slices.Collect(maps.Keys(found)), r.onClaim
	if stale != nil {
		for name, claim := range r.claims {
			if found[name] == nil && stale(name, claim) {
				delete(r.claims, name)
				changed = append(changed, name)
			}
		}
	}
	for name, claim := range found {
		if delete(r.claims, name); claim != nil {
			r.claims[name] = *claim
		}
	}
	r.mu.Unlock()
	for _, name := range changed {
		tell(name)
	}
}
