//go:build unix

package gate

import "testing"

func TestPowerShellAdmitsOnlySimpleCommands(t *testing.T) {
	f := newFixture(t)
	f.shell = "pwsh"
	f.rules(`"allowlist": ["date", "env", "sh", "Get-Date", {"pattern": "git", "argPattern": "^status$"}]`)
	f.expect(allow, "date", " date -u\n", "git 'status'", `git sta"tus"`, "& 'git' ‘status’", `date '$x;''' "a""b" HEAD~1 --f=a,b`, "wc -l", "sh job.sh")
	f.expect(deny, "touch marker", "git push", "Get-Date", "./sub/date", "'date'", "date; date", "date\ndate", "date\rdate", "date | wc", "date && date",
		"date $x", `date "$x"`, "date \"a`n\"", "date (date)", "date @x", "date {x}", "date > x", "date &", "date #x", "date *", "date ~", "date --% x",
		"date 'a'b", "date 'a", "date a,", `date "a”; touch marker; “"`, "date 'a’; touch marker; ‘'", "date\u00a0x", ". date", "&",
		"env touch marker", "sh -c 'touch marker'", "date ../identity/key")
}

func TestDenyRulesUnderPowerShell(t *testing.T) {
	f := newFixture(t)
	f.write(f.bin+"/pwsh", recorder, 0o755)
	f.write(f.bin+"/iex", recorder, 0o755)
	f.shell = "pwsh"
	f.rules(`"denylist": ["touch", "Remove-Item"]`)
	named := []string{"touch marker", "& 'touch' marker", "date; touch marker", "if ($true) { touch $x }", "remove-item x", "sudo touch x", "pwsh -c 'touch x'"}
	hidden := []string{"ri x", "iex 'touch x'", "& ('tou' + 'ch')", "Start-Process touch", "pwsh -e AAAA"}
	f.mode = "full"
	f.expect(allow, "date")
	f.expect(deny, append(named, hidden...)...)
	f.mode = "ask"
	f.expect(deny, named...)
	f.expect(ask, hidden...)
}
