package shell

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

// maxInlinePowerShell leaves room for quoting within the 32,767 characters of a Windows command line.
const maxInlinePowerShell = 12 << 10

// IsPowerShell reports whether a shell of this name reads PowerShell.
func IsPowerShell(name string) bool { return name == "pwsh" || name == "powershell" }

// windowsShells lists where PowerShell may be, the best first. A service's PATH often lacks it.
func windowsShells() []string {
	candidates := []string{"pwsh"}
	for _, place := range [][2]string{
		{"ProgramFiles", `PowerShell\7\pwsh.exe`},
		{"ProgramW6432", `PowerShell\7\pwsh.exe`},
		{"LOCALAPPDATA", `Microsoft\WindowsApps\pwsh.exe`},
		{"SystemRoot", `System32\WindowsPowerShell\v1.0\powershell.exe`},
	} {
		if root := os.Getenv(place[0]); root != "" {
			candidates = append(candidates, filepath.Join(root, place[1]))
		}
	}
	return append(candidates, "powershell")
}

// These run around a command, in Windows PowerShell 5.1 too. They call no cmdlet, so no module is loaded for them.
const (
	prologue = `$ProgressPreference = 'SilentlyContinue'; $OutputEncoding = [Text.UTF8Encoding]::new($false); ` +
		`try { [Console]::OutputEncoding = $OutputEncoding; [Console]::InputEncoding = $OutputEncoding } catch { $Error.Clear() }; `
	// The command is parsed alone first, so that an error speaks of its text and nothing else.
	syntaxCheck = `try { $null = [scriptblock]::Create($ReinsCommand) } ` +
		`catch { [Console]::Error.WriteLine($_.Exception.GetBaseException().Message); exit 1 }; `
	// PowerShell itself would turn every failure into 1. With `exit`, a table that is still being
	// laid out would be lost. Version 5.1 takes redirected stderr for a failure.
	epilogue = "\n\n" + `; if (-not $?) { $Host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } elseif (-not $Error.Count) { 1 } ` +
		`elseif ($Error[0].FullyQualifiedErrorId -like 'NativeCommandError*') { 0 } ` +
		`elseif ($Error[0].FullyQualifiedErrorId -like 'CommandNotFound*') { 127 } else { 1 })) }`
)

var readsInput = regexp.MustCompile(`(?i)\$input\b`)

// PowerShellArgs returns the argv that runs a script without any profile. If file is set, the
// script is read from there, as text and so whatever the execution policy. In a terminal it may prompt.
func (s Shell) PowerShellArgs(script, file string, terminal bool) []string {
	source := quotePowerShell(script)
	if file != "" {
		source = "[IO.File]::ReadAllText(" + quotePowerShell(file) + ")"
	}
	run := ". ([scriptblock]::Create($ReinsCommand + " + quotePowerShell(epilogue) + "))"
	// PowerShell takes stdin away from programs if it sees this variable, so it is named only where needed.
	if !strings.HasPrefix(script, programStart) && readsInput.MatchString(script) {
		run = "$input | " + run
	}
	args := []string{s.Path, "-NoLogo", "-NoProfile"}
	if !terminal {
		args = append(args, "-NonInteractive")
	}
	return append(args, "-Command", prologue+"$ReinsCommand = "+source+"; "+syntaxCheck+run)
}

const programStart = "$ReinsProgram = [Diagnostics.ProcessStartInfo]::new("

// ProgramScript returns PowerShell that runs the file at an absolute path with exactly these
// arguments. The call operator would not: it reads --% even in quotes, and before version 7.3
// drops empty arguments and double quotes. The variable keeps a batch file from finding its
// programs in the working directory.
func ProgramScript(path string, args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = quoteArgument(arg)
	}
	return programStart + quotePowerShell(path) + ", " + quotePowerShell(strings.Join(quoted, " ")) + "); " +
		`$ReinsProgram.UseShellExecute = $false; if ($env:OS -eq 'Windows_NT') { $env:NoDefaultCurrentDirectoryInExePath = '1' }; ` +
		`try { $ReinsProgram = [Diagnostics.Process]::Start($ReinsProgram) } ` +
		`catch { [Console]::Error.WriteLine($_.Exception.GetBaseException().Message); exit 126 }; ` +
		`$ReinsProgram.WaitForExit(); exit $ReinsProgram.ExitCode`
}

// SingleQuotes are the characters that PowerShell takes for one.
const SingleQuotes = "'‘’‚‛"

func quotePowerShell(text string) string {
	for quote := range strings.SplitSeq(SingleQuotes, "") {
		text = strings.ReplaceAll(text, quote, quote+quote)
	}
	return "'" + text + "'"
}

var beforeQuote = regexp.MustCompile(`(\\*)("|$)`)

// quoteArgument follows the rules of a Windows command line, which .NET applies on every system.
func quoteArgument(arg string) string {
	if arg != "" && !strings.ContainsFunc(arg, func(c rune) bool { return c == '"' || unicode.IsSpace(c) }) {
		return arg
	}
	return `"` + strings.ReplaceAll(beforeQuote.ReplaceAllString(arg, "$1$1$2"), `"`, `\"`) + `"`
}
