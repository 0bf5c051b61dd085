package config

import (
	"reflect"
	"slices"
	"strings"
)

// KeyOf returns the whole key that gives an agent a setting, such as "sandbox.mode" or "tools.exec.host":
// the one in its own entry if that has it, and otherwise the global one, set or not.
func (c *Config) KeyOf(agentID, setting string) string {
	own, listed := c.entries[strings.ToLower(agentID)]
	rest, ofTools := strings.CutPrefix(setting, "tools.")
	switch {
	case listed && ofTools && isSet(reflect.ValueOf(own.tools), rest), listed && !ofTools && isSet(reflect.ValueOf(own.placement), rest):
		return own.placementKey + "." + setting
	case ofTools:
		return setting
	}
	return "agents.defaults." + setting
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
