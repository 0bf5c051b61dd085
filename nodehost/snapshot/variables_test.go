//go:build unix

package snapshot

import (
	"strings"
	"testing"
)

func TestDefinitionsBringTheirVariables(t *testing.T) {
	eachShell(t, func(a *account) {
		a.write(a.rc, `export WORK=/some/dir UNUSED=x; odd=$'it\'s\n$x'; list=(a 'b c' ''); none=(); N=4; readonly FIXED=f
			typeset -A map; map[k]='v w'; CODE='echo $DEEP'; DEEP=deep
			clean() { echo would remove "$WORK"/build; }; alias sweep='echo "${WORK}"/tmp'; outer() { clean; }
			show() { printf '<%s>' "$odd" "${list[@]}" "${none[@]}" "${map[k]}" $((N+1)) $FIXED; }
			indirect() { eval "$CODE"; }`)
		s := a.source(patient)
		for _, prefix := range []string{"", "eval :; "} {
			a.expect(s, prefix+"clean; sweep", "would remove /some/dir/build\n/some/dir/tmp\n")
			a.expect(s, prefix+"outer; printenv WORK", "would remove /some/dir/build\n/some/dir\n")
			a.expect(s, prefix+"show; FIXED=g; env | grep -c -e ^N= -e ^UNUSED=; :", "<it's\n$x><a><b c><><v w><5><f>0\n")
		}
		a.expect(s, "indirect", "deep\n")
		a.expect(s, `echo "[$WORK]"`, "[]\n")
		a.Env = append(a.Env, "WORK=/mine")
		a.expect(s, "clean", "would remove /mine/build\n")
	})
}

func TestADefinitionFailsWithoutItsSecret(t *testing.T) {
	eachShell(t, func(a *account) {
		a.write(a.rc, `export API_TOKEN=hush-hush; key=leftover; CODE='echo ran $API_TOKEN'
			direct() { echo ran "$API_TOKEN"; }; alias short='true; echo ran ${API_TOKEN}'
			caller() { echo "$(direct)"; }; bare() { echo ran $(printenv API_TOKEN); }; indirect() { eval "$CODE"; }
			copy() { local API_TOKEN=$API_TOKEN; echo ran $API_TOKEN; }
			maybe() { false && API_TOKEN=x; echo ran $API_TOKEN; }
			own() { local key; key=$1; export API_TOKEN=$key; echo $API_TOKEN direct; }; word() { echo key; }`)
		s := a.source(patient)
		names := []string{"direct", "short", "caller", "bare", "indirect", "copy", "maybe"}
		for _, name := range names {
			for _, script := range []string{name, "eval " + name} {
				got := a.exec(a.current(s), script)
				if !strings.HasPrefix(got, name+" was not run: it needs $API_TOKEN") || !strings.HasSuffix(got, "passEnv.\n[exit status 1]") {
					a.Errorf("%s: got %q", script, got)
				}
			}
		}
		a.expect(s, "own x; word", "x direct\nkey\n")
		a.Env = append(a.Env, "API_TOKEN=given")
		for _, name := range names {
			a.expect(s, name, "ran given\n")
		}
	})
}
