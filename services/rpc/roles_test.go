package rpc

import (
	"crypto/tls"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/reflection"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/reins/reins/services/identity"
)

func TestTheRoleTableListsEveryRPC(t *testing.T) {
	var methods []string
	protoregistry.GlobalFiles.RangeFilesByPackage("reins.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				methods = append(methods, "/"+string(service.FullName())+"/"+string(service.Methods().Get(j).Name()))
			}
		}
		return true
	})
	server := NewServer(&tls.Config{}, nil, hclog.NewNullLogger(), nil, nil)
	defer server.Stop()
	reflection.Register(server)
	for name, service := range server.GetServiceInfo() {
		for _, method := range service.Methods {
			methods = append(methods, "/"+name+"/"+method.Name)
		}
	}
	for _, method := range methods {
		if len(permitted[method]) == 0 {
			t.Errorf("%s is missing from the table", method)
		}
	}
	for method, roles := range permitted {
		if !slices.Contains(methods, method) {
			t.Errorf("%s is no RPC", method)
		}
		if strings.Contains(method, "AdminService") && slices.ContainsFunc(roles, func(role identity.Role) bool { return !slices.Contains(viewers, role) }) {
			t.Errorf("%s is open to %v", method, roles)
		}
		if slices.Contains(roles, identity.Sandbox) && !strings.Contains(method, "LinkService") {
			t.Errorf("a sandbox may call %s", method)
		}
	}
}
