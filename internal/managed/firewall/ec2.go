package firewall

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go"
)

const maxReplyBytes = 8 << 20

// EC2 makes the three calls that the firewall needs, with the SDK's credentials and signer. The
// SDK's own EC2 package would be the largest in the build; docs/managed.md has its cost.
type EC2 struct {
	config aws.Config
	// Around, if set, wraps each call, so that it can be paced and counted.
	Around func(ctx context.Context, action string, call func() error) error
}

// NewEC2 returns a client for the account and region of config.
func NewEC2(config aws.Config) *EC2 {
	if config.HTTPClient == nil {
		config.HTTPClient = http.DefaultClient
	}
	return &EC2{config: config}
}

// rule is an inbound rule as EC2 reports it.
type rule struct {
	ID     string `xml:"securityGroupRuleId"`
	Group  string `xml:"groupId"`
	Source string `xml:"referencedGroupInfo>groupId"`
	Port   int32  `xml:"fromPort"`
	Egress bool   `xml:"isEgress"`
	Tags   []struct {
		Key   string `xml:"key"`
		Value string `xml:"value"`
	} `xml:"tagSet>item"`
}

func (r rule) tag(key string) string {
	for _, tag := range r.Tags {
		if tag.Key == key {
			return tag.Value
		}
	}
	return ""
}

type reply struct {
	Rules     []rule `xml:"securityGroupRuleSet>item"`
	NextToken string `xml:"nextToken"`
	Code      string `xml:"Errors>Error>Code"`
	Message   string `xml:"Errors>Error>Message"`
}

// describe returns the rules that have a tag.
func (c *EC2) describe(ctx context.Context, key, value string) (rules []rule, _ error) {
	form := url.Values{"Filter.1.Name": {"tag:" + key}, "Filter.1.Value.1": {value}, "MaxResults": {"1000"}}
	for {
		page, err := c.call(ctx, "DescribeSecurityGroupRules", form)
		if err != nil {
			return nil, err
		}
		if rules = append(rules, page.Rules...); page.NextToken == "" {
			return rules, nil
		}
		form.Set("NextToken", page.NextToken)
	}
}

// authorize adds a rule with tags, given as keys and values in turn, and returns its ID.
func (c *EC2) authorize(ctx context.Context, o Opening, tags ...string) (string, error) {
	port := strconv.Itoa(int(o.Port))
	form := url.Values{
		"GroupId":                              {o.Group},
		"IpPermissions.1.IpProtocol":           {"tcp"},
		"IpPermissions.1.FromPort":             {port},
		"IpPermissions.1.ToPort":               {port},
		"IpPermissions.1.Groups.1.GroupId":     {o.Source},
		"IpPermissions.1.Groups.1.Description": {"podgate: from the load balancer to its targets"},
		"TagSpecification.1.ResourceType":      {"security-group-rule"},
	}
	for i := 0; i < len(tags); i += 2 {
		prefix := fmt.Sprintf("TagSpecification.1.Tag.%d.", i/2+1)
		form.Set(prefix+"Key", tags[i])
		form.Set(prefix+"Value", tags[i+1])
	}
	out, err := c.call(ctx, "AuthorizeSecurityGroupIngress", form)
	if err != nil {
		return "", err
	}
	if len(out.Rules) == 0 {
		return "", errors.New("AuthorizeSecurityGroupIngress: the reply names no rule")
	}
	return out.Rules[0].ID, nil
}

// revoke goes by ID, which cannot hit an equal rule that somebody else has made since.
func (c *EC2) revoke(ctx context.Context, group, ruleID string) error {
	_, err := c.call(ctx, "RevokeSecurityGroupIngress", url.Values{"GroupId": {group}, "SecurityGroupRuleId.1": {ruleID}})
	return err
}

func (c *EC2) call(ctx context.Context, action string, form url.Values) (out reply, err error) {
	form.Set("Action", action)
	form.Set("Version", "2016-11-15")
	send := func() error { return c.send(ctx, form.Encode(), &out) }
	if c.Around == nil {
		err = send()
	} else {
		err = c.Around(ctx, action, send)
	}
	if err != nil {
		return out, &smithy.OperationError{ServiceID: "EC2", OperationName: action, Err: err}
	}
	return out, nil
}

func (c *EC2) send(ctx context.Context, body string, out *reply) error {
	req, err := c.signed(ctx, body)
	if err != nil {
		return err
	}
	resp, err := c.config.HTTPClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	err = xml.NewDecoder(io.LimitReader(resp.Body, maxReplyBytes)).Decode(out)
	switch {
	case out.Code != "":
		return &smithy.GenericAPIError{Code: out.Code, Message: out.Message}
	case resp.StatusCode != http.StatusOK:
		return fmt.Errorf("EC2 answered %s", resp.Status)
	}
	return err
}

func (c *EC2) signed(ctx context.Context, body string) (*http.Request, error) {
	if c.config.Credentials == nil {
		return nil, errors.New("there are no AWS credentials")
	}
	credentials, err := c.config.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint(ctx, c.config), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	sum := sha256.Sum256([]byte(body))
	return req, v4.NewSigner().SignHTTP(ctx, credentials, req, hex.EncodeToString(sum[:]), "ec2", c.config.Region, time.Now())
}
