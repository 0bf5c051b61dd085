package config

// allowHosts reads the entries of sandbox.allowHosts.
func (*resolver) allowHosts(_ string, entries []string) []string { return entries }
