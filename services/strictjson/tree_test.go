package strictjson

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reins/reins/services/seeded"
)

func TestEditFollowsTheLayout(t *testing.T) {
	add := func(root *Node) { root.Get("l").Append(map[string]int{"x": 1}) }
	set := func(root *Node) { root.Set("k", []string{"<v>"}) }
	remove := func(indexes ...int) func(*Node) {
		return func(root *Node) {
			for _, i := range indexes {
				root.Get("l").Items[i].Remove()
			}
		}
	}
	for _, c := range []struct {
		text   string
		change func(*Node)
		want   string
	}{
		{`{l: [1]}`, add, `{l: [1, {"x": 1}]}`},
		{`{l: [ 1, ]}`, add, `{l: [ 1, {"x": 1}, ]}`},
		{"{\n\tl: []\n}", add, "{\n\tl: [\n\t\t{\n\t\t\t\"x\": 1\n\t\t}\n\t]\n}"},
		{"{l: [\r\n   1 // one\r\n ]}", add, "{l: [\r\n   1, // one\r\n   {\"x\": 1}\r\n ]}"},
		{"{l: [\n 1,\n 2]}", add, "{l: [\n 1,\n 2,\n {\"x\": 1}]}"},
		{"\ufeff{\n    a: 1,\n}\n", set, "\ufeff{\n    a: 1,\n    \"k\": [\n        \"<v>\"\n    ],\n}\n"},
		{`{k: null /* c */}`, set, `{k: ["<v>"] /* c */}`},
		{`{l: [1, 2, 3]}`, remove(0, 1), `{l: [3]}`},
		{`{l: [1, 2, 3]}`, remove(1), `{l: [1, 3]}`},
		{`{l: [1, 2, 3]}`, remove(1, 2), `{l: [1]}`},
		{"{l: [\n 1, // one\n 2\n]}", remove(1), "{l: [\n 1 // one\n]}"},
		{"{l: [\n 1, // one\n 2,\n]}", remove(0), "{l: [\n // one\n 2,\n]}"},
		{"\xff\xfe{\x00l\x00:\x00[\x001\x00,\x002\x00]\x00}\x00", remove(0), "\xff\xfe{\x00l\x00:\x00[\x002\x00]\x00}\x00"},
	} {
		doc, err := Edit([]byte(c.text))
		if err != nil {
			t.Fatal(err)
		}
		c.change(doc.Root)
		if got, err := doc.Bytes(); string(got) != c.want || err != nil {
			t.Errorf("%q:\n got %q, %v\nwant %q", c.text, got, err, c.want)
		}
	}
}

// messy writes JSON5 with any layout, and counts its comments.
type messy struct {
	*rapid.T
	text     strings.Builder
	comments int
}

func (m *messy) chance(oneIn int) bool { return rapid.IntRange(1, oneIn).Draw(m.T, "chance") == oneIn }

func (m *messy) write(token string) {
	gap := rapid.SampledFrom([]string{"", " ", "\n", "\n  ", "\r\n\t", "\r", "/*@,]*/", " // @ }\n", "//@\u2028"}).Draw(m.T, "gap")
	m.comments += strings.Count(gap, "@")
	m.text.WriteString(gap + token)
}

func (m *messy) value(depth int) {
	if depth == 0 {
		m.write(rapid.SampledFrom([]string{"1", `'a, ]'`, `"//"`, "true"}).Draw(m.T, "scalar"))
		return
	}
	brackets := rapid.SampledFrom([]string{"[]", "{}"}).Draw(m.T, "brackets")
	m.write(brackets[:1])
	for left := rapid.IntRange(0, 3).Draw(m.T, "items"); left > 0; left-- {
		if brackets == "{}" {
			fmt.Fprintf(&m.text, " k%d:", left)
		}
		m.value(rapid.IntRange(0, depth-1).Draw(m.T, "depth"))
		if left > 1 || m.chance(2) {
			m.write(",")
		}
	}
	m.write(brackets[1:])
}

// change makes the same random changes to n and to its decoded value.
func (m *messy) change(n *Node, value any) any {
	fresh := map[string]any{"new": []any{json.Number("1"), "a,\nb"}}
	list, members := []any{}, map[string]any{}
	for i, item := range n.Items {
		var after any = fresh
		switch {
		case m.chance(3):
			item.Remove()
			m.comments -= strings.Count(m.text.String()[item.start:item.end], "@")
			continue
		case m.chance(5):
			item.Replace(fresh)
			m.comments -= strings.Count(string(item.raw), "@")
		case n.IsObject():
			after = m.change(item, value.(map[string]any)[item.Key])
		default:
			after = m.change(item, value.([]any)[i])
		}
		list, members[item.Key] = append(list, after), after
	}
	switch additions := rapid.IntRange(0, 2).Draw(m.T, "additions"); n.kind {
	case kindObject:
		for i := range additions {
			n.Set(fmt.Sprint(i), fresh)
			members[fmt.Sprint(i)] = fresh
		}
		return members
	case kindList:
		for range additions {
			n.Append(fresh)
			list = append(list, fresh)
		}
		return list
	default:
		return value
	}
}

func TestEditsMeanWhatTheySayAndKeepComments(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		for range 10 {
			m := &messy{T: t}
			m.value(3)
			var before, after any
			doc, err := Edit([]byte(m.text.String()))
			if err != nil || DecodeFile([]byte(m.text.String()), &before) != nil {
				t.Fatalf("%q: %v", m.text.String(), err)
			}
			want := m.change(doc.Root, before)
			got, _ := doc.Bytes()
			if err := DecodeFile(got, &after); err != nil || !reflect.DeepEqual(after, want) || strings.Count(string(got), "@") != m.comments {
				t.Fatalf("%q\nbecame %q: %v\nwant %v with %d comments", m.text.String(), got, err, want, m.comments)
			}
		}
	})
}
