package tools

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reins/reins/gateway/commands"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
)

type tool struct {
	name, description string
	schema            func() (string, error)
	run               func(*Service, context.Context, Call) (Result, error)
}

var catalog = []tool{
	{commands.ExecTool, execDescription, schemaOf[execArgs]("command"), (*Service).exec},
	{commands.ProcessTool, processDescription, schemaOf[processArgs]("action"), (*Service).process},
	{commands.PatchTool, patchDescription, schemaOf[patchArgs]("input"), (*Service).patch},
	{commands.NodesTool, nodesDescription, schemaOf[nodesArgs](), (*Service).nodes},
}

// ListTools describes the tools that the caller may use.
func (s *Service) ListTools(ctx context.Context, _ *pb.ListToolsRequest) (*pb.ListToolsResponse, error) {
	agent := s.Settings().Agent(identity.CallerFrom(ctx).AgentID)
	response := &pb.ListToolsResponse{}
	for _, tool := range catalog {
		if allowed, _ := agent.Allows(tool.name); allowed {
			schema, err := tool.schema()
			if err != nil {
				return nil, err
			}
			response.Tools = append(response.Tools, &pb.Tool{Name: tool.name, Description: tool.description, SchemaJson: schema})
		}
	}
	return response, nil
}

// schemaOf describes the arguments that have a description. The others, second
// spellings mostly, are accepted but would only cost a model's attention. Each
// has a single type, since several model APIs refuse a list of them.
func schemaOf[T any](required ...string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		schema, err := jsonschema.For[T](nil)
		if err != nil {
			return "", err
		}
		schema.Required, schema.AdditionalProperties = required, nil
		for name, property := range schema.Properties {
			if len(property.Types) > 0 {
				property.Type, property.Types = property.Types[len(property.Types)-1], nil
			}
			property.Minimum, property.Maximum = nil, nil
			if name == "action" {
				for _, action := range actions {
					property.Enum = append(property.Enum, action.name)
				}
			}
			if property.Description == "" {
				delete(schema.Properties, name)
			}
		}
		schema.PropertyOrder = slices.DeleteFunc(schema.PropertyOrder, func(name string) bool { return schema.Properties[name] == nil })
		encoded, err := json.Marshal(schema)
		return string(encoded), err
	})
}
