package firewall

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// These are the parts of the SDK's environment and shared configuration that choose an endpoint.
type (
	serviceEndpoints interface {
		GetServiceBaseEndpoint(ctx context.Context, sdkID string) (string, bool, error)
	}
	fipsSetting interface {
		GetUseFIPSEndpoint(context.Context) (aws.FIPSEndpointState, bool, error)
	}
)

// endpoint honours AWS_ENDPOINT_URL_EC2, AWS_ENDPOINT_URL and AWS_USE_FIPS_ENDPOINT, and their
// equivalents in the shared configuration.
func endpoint(ctx context.Context, config aws.Config) string {
	for _, source := range config.ConfigSources {
		if s, ok := source.(serviceEndpoints); ok {
			if url, found, err := s.GetServiceBaseEndpoint(ctx, "EC2"); found && err == nil {
				return url
			}
		}
	}
	if config.BaseEndpoint != nil {
		return *config.BaseEndpoint
	}
	service, domain := "ec2", "amazonaws.com"
	if wantsFIPS(ctx, config) && !strings.HasPrefix(config.Region, "us-gov-") { // GovCloud's plain endpoint is the FIPS one.
		service = "ec2-fips"
	}
	if strings.HasPrefix(config.Region, "cn-") {
		domain += ".cn"
	}
	return "https://" + service + "." + config.Region + "." + domain
}

func wantsFIPS(ctx context.Context, config aws.Config) bool {
	for _, source := range config.ConfigSources {
		if s, ok := source.(fipsSetting); ok {
			if state, found, err := s.GetUseFIPSEndpoint(ctx); found && err == nil {
				return state == aws.FIPSEndpointStateEnabled
			}
		}
	}
	return false
}
