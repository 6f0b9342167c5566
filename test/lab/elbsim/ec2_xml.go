package elbsim

import (
	"cmp"
	"encoding/xml"
	"strings"
)

// ec2Reply has the members of every simulated EC2 response.
type ec2Reply struct {
	XMLName   xml.Name
	RequestID string     `xml:"requestId"`
	Return    bool       `xml:"return,omitempty"`
	Rules     []ec2Rule  `xml:"securityGroupRuleSet>item"`
	Groups    []ec2Group `xml:"securityGroupInfo>item"`
	VPCs      []ec2VPC   `xml:"vpcSet>item"`
	NextToken *string    `xml:"nextToken"`
}

type ec2Tag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

type ec2Ports struct {
	Protocol string `xml:"ipProtocol"`
	From     int    `xml:"fromPort"`
	To       int    `xml:"toPort"`
}

type ec2Source struct {
	Group       string `xml:"groupId,omitempty"`
	IPv4        string `xml:"cidrIp,omitempty"`
	IPv6        string `xml:"cidrIpv6,omitempty"`
	Description string `xml:"description,omitempty"`
}

type ec2Rule struct {
	ec2Ports
	ID          string     `xml:"securityGroupRuleId"`
	Group       string     `xml:"groupId"`
	Owner       string     `xml:"groupOwnerId"`
	IsEgress    bool       `xml:"isEgress"`
	IPv4        string     `xml:"cidrIpv4,omitempty"`
	IPv6        string     `xml:"cidrIpv6,omitempty"`
	Peer        *ec2Source `xml:"referencedGroupInfo"`
	Description string     `xml:"description,omitempty"`
	Tags        []ec2Tag   `xml:"tagSet>item"`
}

type ec2Permission struct {
	ec2Ports
	Groups []ec2Source `xml:"groups>item"`
	IPv4   []ec2Source `xml:"ipRanges>item"`
	IPv6   []ec2Source `xml:"ipv6Ranges>item"`
}

type ec2Group struct {
	ID          string          `xml:"groupId"`
	Name        string          `xml:"groupName"`
	Owner       string          `xml:"ownerId"`
	VPC         string          `xml:"vpcId"`
	Permissions []ec2Permission `xml:"ipPermissions>item"`
	Tags        []ec2Tag        `xml:"tagSet>item"`
}

type ec2IPv4Block struct {
	CIDR  string `xml:"cidrBlock"`
	State string `xml:"cidrBlockState>state"`
}

type ec2IPv6Block struct {
	CIDR  string `xml:"ipv6CidrBlock"`
	State string `xml:"ipv6CidrBlockState>state"`
}

type ec2VPC struct {
	ID    string         `xml:"vpcId"`
	State string         `xml:"state"`
	CIDR  string         `xml:"cidrBlock"`
	IPv4  []ec2IPv4Block `xml:"cidrBlockAssociationSet>item"`
	IPv6  []ec2IPv6Block `xml:"ipv6CidrBlockAssociationSet>item"`
}

func tagsXML(tags map[string]string) (list []ec2Tag) {
	for _, t := range tagList(tags) {
		list = append(list, ec2Tag{*t.Key, *t.Value})
	}
	return list
}

func (s *Sim) ruleXML(sg *securityGroup, r IngressRule) ec2Rule {
	x := ec2Rule{
		ec2Ports: ec2Ports{r.Protocol, r.FromPort, r.ToPort},
		ID:       r.ID, Group: sg.id, Owner: s.cfg.Account, Description: r.Description, Tags: tagsXML(r.Tags),
	}
	switch {
	case strings.HasPrefix(r.Source, "sg-"):
		x.Peer = &ec2Source{Group: r.Source}
	case strings.Contains(r.Source, ":"):
		x.IPv6 = r.Source
	default:
		x.IPv4 = r.Source
	}
	return x
}

func (s *Sim) securityGroupXML(sg *securityGroup) ec2Group {
	x := ec2Group{ID: sg.id, Name: sg.Name, Owner: s.cfg.Account, VPC: sg.VPC, Tags: tagsXML(sg.Tags)}
	for _, r := range sg.rules {
		rule := s.ruleXML(sg, r)
		p := ec2Permission{ec2Ports: rule.ec2Ports}
		switch {
		case rule.Peer != nil:
			p.Groups = []ec2Source{{Group: r.Source, Description: r.Description}}
		case rule.IPv6 != "":
			p.IPv6 = []ec2Source{{IPv6: r.Source, Description: r.Description}}
		default:
			p.IPv4 = []ec2Source{{IPv4: r.Source, Description: r.Description}}
		}
		x.Permissions = append(x.Permissions, p)
	}
	return x
}

func vpcXML(subnets []Subnet) ec2VPC {
	x := ec2VPC{ID: subnets[0].VPC, State: "available"}
	for _, n := range subnets {
		if n.CIDR.Addr().Is6() {
			x.IPv6 = append(x.IPv6, ec2IPv6Block{n.CIDR.String(), "associated"})
			continue
		}
		x.CIDR = cmp.Or(x.CIDR, n.CIDR.String())
		x.IPv4 = append(x.IPv4, ec2IPv4Block{n.CIDR.String(), "associated"})
	}
	return x
}
