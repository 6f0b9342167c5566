package cloud

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

func TestInstanceMetadataIsOffUnlessAskedFor(t *testing.T) {
	for asked, want := range map[bool]imds.ClientEnableState{false: imds.ClientDisabled, true: imds.ClientDefaultEnableState} {
		var loaded config.LoadOptions
		for _, apply := range (&Options{InstanceMetadata: asked}).loadOptions("") {
			if err := apply(&loaded); err != nil {
				t.Fatal(err)
			}
		}
		if loaded.EC2IMDSClientEnableState != want {
			t.Errorf("with --instance-metadata=%t the client's state is %v", asked, loaded.EC2IMDSClientEnableState)
		}
	}
}

func TestRegionOfCluster(t *testing.T) {
	for host, want := range map[string]string{
		"https://0123ABCD.gr7.eu-west-1.eks.amazonaws.com":         "eu-west-1",
		"https://0123ABCD.yl4.cn-north-1.eks.amazonaws.com.cn:443": "cn-north-1",
		"https://127.0.0.1:6443":                                   "",
	} {
		if got := RegionOfCluster(host); got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}
