package elbsim

import (
	"context"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

const dummySecret = "simulated"

// Env returns the variables that point a child process's AWS SDK at endpoint,
// the URL where the Sim is served, and at nothing else. Append them last.
// caller, a plain word, names the process in the call log.
func (s *Sim) Env(endpoint, caller string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2=" + endpoint,
		"AWS_ENDPOINT_URL_EC2=" + endpoint,
		"AWS_ENDPOINT_URL_STS=" + endpoint,
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_REGION=" + s.Config().Region,
		"AWS_ACCESS_KEY_ID=" + s.accessKey(caller),
		"AWS_SECRET_ACCESS_KEY=" + dummySecret,
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// AWSConfig is Env for SDK clients in this process. It reads no environment.
func (s *Sim) AWSConfig(endpoint, caller string) aws.Config {
	keys := aws.Credentials{AccessKeyID: s.accessKey(caller), SecretAccessKey: dummySecret}
	return aws.Config{
		Region:       s.Config().Region,
		BaseEndpoint: &endpoint,
		Credentials:  aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil }),
	}
}

// Client returns a real SDK client for endpoint, logged as the caller "test".
func (s *Sim) Client(endpoint string, options ...func(*elbv2.Options)) *elbv2.Client {
	return elbv2.NewFromConfig(s.AWSConfig(endpoint, "test"), options...)
}

// WithCaller names the caller of in-memory calls in the call log.
func WithCaller(ctx context.Context, caller string) context.Context {
	return context.WithValue(ctx, identityKey{}, identity{caller: caller})
}
