package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// AgentIDs returns those of the agents that have an entry, in order.
func (c *Config) AgentIDs() []string { return slices.Sorted(maps.Keys(c.agents)) }

// KeyOf returns the whole key that gives an agent a setting, such as "sandbox.mode" or "tools.exec.host".
// Of a setting that no layer has under any spelling, that is the global key with the first one.
func (c *Config) KeyOf(agentID string, spellings ...string) string {
	for _, l := range []layer{c.entries[strings.ToLower(agentID)], c.global} {
		for _, spelling := range spellings {
			if key, set := l.keyOf(spelling); set {
				return key
			}
		}
	}
	key, _ := c.global.keyOf(spellings[0])
	return key
}

func (l layer) keyOf(setting string) (key string, set bool) {
	if rest, ofTools := strings.CutPrefix(setting, "tools."); ofTools {
		return l.toolsKey + "." + rest, isSet(reflect.ValueOf(l.tools), rest)
	}
	return l.placementKey + "." + setting, isSet(reflect.ValueOf(l.placement), setting)
}

func isSet(section reflect.Value, path string) bool {
	for key := range strings.SplitSeq(path, ".") {
		if section = reflect.Indirect(section); section.Kind() != reflect.Struct {
			return false
		}
		fields := reflect.VisibleFields(section.Type())
		i := slices.IndexFunc(fields, func(field reflect.StructField) bool { return field.Tag.Get("json") == key })
		if i < 0 {
			return false
		}
		section = section.FieldByIndex(fields[i].Index)
	}
	return !section.IsZero()
}
