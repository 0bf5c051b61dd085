package service

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/term"
)

type account struct {
	// name is DOMAIN\user.
	name string
	sid  *windows.SID
}

// currentAccount refuses the system's own accounts, so that commands never run as one by accident.
func currentAccount() (account, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return account{}, err
	}
	sid := user.User.Sid
	short, domain, _, err := sid.LookupAccount("")
	builtIn := []windows.WELL_KNOWN_SID_TYPE{windows.WinLocalSystemSid, windows.WinLocalServiceSid, windows.WinNetworkServiceSid}
	if slices.ContainsFunc(builtIn, sid.IsWellKnown) {
		err = fmt.Errorf("commands would run as %s: install the service as the user whose commands they are", short)
	}
	return account{name: domain + `\` + short, sid: sid}, err
}

// askPassword reads from the terminal, or else a line of stdin.
func (a account) askPassword() (password string, err error) {
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		fmt.Fprintf(os.Stderr, "The service runs as %s. Its Windows password: ", a.name)
		var typed []byte
		typed, err = term.ReadPassword(stdin)
		password = string(typed)
		fmt.Fprintln(os.Stderr)
	} else {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		password = strings.TrimRight(strings.TrimPrefix(line, "\uFEFF"), "\r\n")
	}
	if password == "" {
		return "", errors.Join(fmt.Errorf("the service needs the password of %s: type it, or send it on stdin", a.name), err)
	}
	return password, err
}

// allowServiceLogon grants a right that no user has by default.
func (a account) allowServiceLogon() error {
	const createAccount, lookupNames = 0x10, 0x800
	right, err := windows.NewNTUnicodeString("SeServiceLogonRight")
	if err != nil {
		return err
	}
	lsa := windows.NewLazySystemDLL("advapi32.dll")
	var attributes windows.OBJECT_ATTRIBUTES
	var policy windows.Handle
	status, _, _ := lsa.NewProc("LsaOpenPolicy").Call(0, uintptr(unsafe.Pointer(&attributes)), createAccount|lookupNames, uintptr(unsafe.Pointer(&policy)))
	if failure := windows.NTStatus(status); failure != windows.STATUS_SUCCESS {
		return failure
	}
	defer func() { _, _, _ = lsa.NewProc("LsaClose").Call(uintptr(policy)) }()
	status, _, _ = lsa.NewProc("LsaAddAccountRights").Call(uintptr(policy), uintptr(unsafe.Pointer(a.sid)), uintptr(unsafe.Pointer(right)), 1)
	if failure := windows.NTStatus(status); failure != windows.STATUS_SUCCESS {
		return failure
	}
	return nil
}
