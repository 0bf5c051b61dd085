package patch

import (
	"slices"
	"strings"
)

// Relocate returns the patch with each path below one folder moved to the same place below another.
func (p *Patch) Relocate(from, to string) *Patch {
	moved := &Patch{slices.Clone(p.operations)}
	for i := range moved.operations {
		for _, path := range []*string{&moved.operations[i].path, &moved.operations[i].moveTo} {
			if rest, below := strings.CutPrefix(*path, from+"/"); below {
				*path = to + "/" + rest
			}
		}
	}
	return moved
}
