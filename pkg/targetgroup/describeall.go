package targetgroup

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

// DescribeMany is [Describe] for many ARNs or names, in few calls: it lists the account's groups, so
// one that is missing fails no other. The result is by ARN or name, and lacks those that were not found.
func DescribeMany(ctx context.Context, api GroupAPI, refs []string) (map[string]Group, error) {
	wanted := map[string][]string{}
	for _, ref := range refs {
		wanted[strings.ToLower(ref)] = append(wanted[strings.ToLower(ref)], ref)
	}
	refsOf := func(g Group) []string {
		return slices.Concat(wanted[strings.ToLower(g.ARN)], wanted[strings.ToLower(g.Name)])
	}
	var groups []Group
	for in := (&elbv2.DescribeTargetGroupsInput{PageSize: aws.Int32(400)}); ; {
		out, err := api.DescribeTargetGroups(ctx, in)
		if err != nil {
			return nil, err
		}
		for _, described := range out.TargetGroups {
			if g := groupOf(described); len(refsOf(g)) > 0 {
				groups = append(groups, g)
			}
		}
		if in.Marker = out.NextMarker; aws.ToString(in.Marker) == "" {
			break
		}
	}
	found := map[string]Group{}
	for batch := range slices.Chunk(groups, maxLookupBatch) {
		if err := describeTags(ctx, api, batch); err != nil {
			return found, err
		}
		for _, g := range batch {
			for _, ref := range refsOf(g) {
				found[ref] = g
			}
		}
	}
	return found, nil
}
