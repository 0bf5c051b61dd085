package procstat

import "testing"

func TestANameCannotPassForFields(t *testing.T) {
	const fields = " S 7 8 9 34817 -1 4194304 80 0 0 0 0 0 0 0 20 0 3 0 5550123 5697536 247\n"
	for _, name := range []string{"cat", "a) Z 1 (b", ""} {
		want := Stat{Name: name, Parent: 7, Session: 9, Terminal: 34817, Threads: 3, Started: 5550123}
		if got, ok := Parse("42 (" + name + ")" + fields); !ok || got != want {
			t.Errorf("got %+v, %v, want %+v", got, ok, want)
		}
	}
	for _, text := range []string{"", "42 (cat) S 7", fields} {
		if got, ok := Parse(text); ok {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}
