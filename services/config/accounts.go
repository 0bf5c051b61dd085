package config

import "strings"

// AccountsOf returns the chat accounts that the targets list under a person's name, each as "slack:U123".
func (c Chat) AccountsOf(name string) (accounts []string) {
	for _, target := range c.Targets {
		for _, approver := range target.Approvers {
			if name != "" && strings.EqualFold(approver.Name, name) {
				accounts = append(accounts, target.Bot.Channel+":"+approver.ID)
			}
		}
	}
	return accounts
}
