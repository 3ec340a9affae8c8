package main

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"example.com/services/harness"
)

// rpcAPI implements a service that ships with gRPC, so that its stubs are protoc-gen-go-grpc's own output.
type rpcAPI struct {
	testpb.UnimplementedTestServiceServer
}

func (rpcAPI) EmptyCall(context.Context, *testpb.Empty) (*testpb.Empty, error) {
	readOrders()
	return &testpb.Empty{}, nil
}

func (rpcAPI) UnaryCall(context.Context, *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	return &testpb.SimpleResponse{}, fetchQuote()
}

func (rpcAPI) FullDuplexCall(stream testpb.TestService_FullDuplexCallServer) error {
	_, err := stream.Recv()
	return err
}

func interceptCall(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	return next(ctx, request)
}

func serveGRPC(listener net.Listener) error {
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(interceptCall, interceptCall))
	testpb.RegisterTestServiceServer(server, rpcAPI{})
	return server.Serve(listener)
}

// newGRPCCaller also opens one stream, which stays idle.
func newGRPCCaller(address string) caller {
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	harness.ExitOnError(err)
	client := testpb.NewTestServiceClient(connection)
	_, err = client.FullDuplexCall(context.Background())
	harness.ExitOnError(err)
	return func(ctx context.Context, route string) (err error) {
		if route == "orders" {
			_, err = client.EmptyCall(ctx, &testpb.Empty{})
		} else {
			_, err = client.UnaryCall(ctx, &testpb.SimpleRequest{})
		}
		return err
	}
}
