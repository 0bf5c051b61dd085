package environ

import (
	"slices"
	"testing"
)

func TestNamesIgnoreCase(t *testing.T) {
	inherited := Inherited([]string{`Path=C:\Windows`, "Temp=a", "git_pager=less", "My_Token=abc", `=C:=C:\`}, []string{"MY_*"})
	env := Compose(Prepend(inherited, []string{`C:\tools`}), map[string]string{"TEMP": "b", "temp": "c"}, `C:\`, "id")
	if want := []string{"My_Token=abc", `PATH=C:\tools;C:\Windows`, "temp=c", "PAGER="}; !slices.Equal(env[:4], want) || Lookup(env, "Temp") != "c" {
		t.Errorf("got %q", env)
	}
	for _, name := range []string{"Path", "PathExt", "ComSpec", "PSModulePath", "reins_run_id"} {
		if CheckOverride(name, "x") == nil {
			t.Errorf("%s can be set", name)
		}
	}
}
