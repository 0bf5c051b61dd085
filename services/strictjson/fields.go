package strictjson

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// shape is what a struct type accepts.
type shape struct {
	keys    []string       // the struct's own keys, then the foreign ones
	byKey   map[string]int // position in keys
	indexes [][]int        // the field of each own key
	notNull []bool         // for each own key
	bare    []int          // the field that a lone string sets, or nil
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if cached, ok := shapes.Load(t); ok {
		return cached.(*shape)
	}
	s := &shape{byKey: map[string]int{}}
	for _, f := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if key == "" || key == "-" || !f.IsExported() {
			continue
		}
		if f.Tag.Get("strict") == "bare" {
			s.bare = f.Index
		}
		s.keys = append(s.keys, key)
		s.indexes = append(s.indexes, f.Index)
		s.notNull = append(s.notNull, f.Tag.Get("strict") == "notnull")
	}
	if shared, ok := reflect.New(t).Interface().(Shared); ok {
		s.keys = append(s.keys, shared.ForeignKeys()...)
	}
	for i, key := range slices.Backward(s.keys) { // backwards, so that an own key beats a foreign one
		s.byKey[key] = i
	}
	shapes.Store(t, s)
	return s
}

// advice tells someone who wrote an unknown key what to write.
func (s *shape) advice(key, noun string) string {
	if near := Nearest(key, s.keys); near != "" {
		return "did you mean " + Quote(near) + "?"
	}
	// Directives such as $include are not settings, so they are not suggested.
	own := slices.DeleteFunc(slices.Clone(s.keys[:len(s.indexes)]), func(key string) bool { return key[0] == '$' })
	if len(own) == 0 {
		return "there are no " + noun + "s here"
	}
	return "valid " + noun + "s are " + strings.Join(own, ", ")
}
