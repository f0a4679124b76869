// Package proto holds the protocol's .proto files and the code generated from them: the model's
// wire form in modelpb and the plugin contract in pluginpb.
package proto

//go:generate protoc -I ../.. --go_out=../.. --go_opt=paths=source_relative --go-grpc_out=../.. --go-grpc_opt=paths=source_relative sdk/proto/modelpb/model.proto sdk/proto/pluginpb/plugin.proto
