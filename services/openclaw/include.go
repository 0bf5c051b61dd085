package openclaw

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/strictjson"
)

const (
	includeKey      = "$include"
	maxIncludeDepth = 10 // as in OpenClaw; it also ends a cycle
	maxIncludes     = 1000
)

type object = map[string]any

// includer reads a config file with its includes merged in as OpenClaw merges them.
type includer struct {
	roots []string // where included files may be
	count int
}

// readConfig returns nil if dir has no config.
func readConfig(dir string) (object, error) {
	path := filepath.Join(dir, configName)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	in := includer{roots: append(filepath.SplitList(os.Getenv("OPENCLAW_INCLUDE_ROOTS")), dir)}
	value, err := in.read(path, 0)
	if err != nil {
		return nil, err
	}
	settings, ok := value.(object)
	if !ok {
		return nil, fmt.Errorf("%s: the top level must be an object", path)
	}
	return settings, nil
}

func (in *includer) read(path string, depth int) (any, error) {
	data, err := config.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var value any
	if err := strictjson.DecodeFile(data, &value); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return in.expand(value, path, depth)
}

// expand replaces the includes in a value of the file at path.
func (in *includer) expand(value any, path string, depth int) (_ any, err error) {
	switch value := value.(type) {
	case []any:
		for i := range value {
			if value[i], err = in.expand(value[i], path, depth); err != nil {
				return nil, err
			}
		}
	case object:
		targets := value[includeKey]
		delete(value, includeKey)
		for key := range value {
			if value[key], err = in.expand(value[key], path, depth); err != nil {
				return nil, err
			}
		}
		if targets != nil {
			return in.include(targets, value, path, depth)
		}
	}
	return value, nil
}

func (in *includer) include(targets any, siblings object, path string, depth int) (merged any, err error) {
	list, ok := targets.([]any)
	if !ok {
		list = []any{targets}
	}
	for _, item := range list {
		target, _ := item.(string)
		if target == "" {
			return nil, fmt.Errorf("%s: %s must be a file name or a list of them", path, includeKey)
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		if in.count++; depth >= maxIncludeDepth || in.count > maxIncludes {
			return nil, fmt.Errorf("%s: includes go in a circle, more than %d deep or to more than %d files", path, maxIncludeDepth, maxIncludes)
		}
		if !slices.ContainsFunc(in.roots, func(root string) bool { return leadsInto(root, target) }) {
			return nil, fmt.Errorf("%s: includes %s, which is outside OpenClaw's folder: set OPENCLAW_INCLUDE_ROOTS as for OpenClaw", path, target)
		}
		included, err := in.read(target, depth+1)
		if err != nil {
			return nil, err
		}
		merged = merge(merged, included)
	}
	if len(siblings) == 0 {
		return merged, nil
	}
	return merge(merged, siblings), nil
}

// merge joins lists and merges objects. Otherwise the later value wins.
func merge(earlier, later any) any {
	switch later := later.(type) {
	case []any:
		if list, ok := earlier.([]any); ok {
			return append(list, later...)
		}
	case object:
		if merged, ok := earlier.(object); ok {
			for key, value := range later {
				merged[key] = merge(merged[key], value)
			}
			return merged
		}
	}
	return later
}
