package elbsim

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/smithy-go"
)

// ErrReplyLost is what an in-memory caller gets when a fault loses the reply.
// Over HTTP the connection is cut instead.
var ErrReplyLost = fmt.Errorf("connection reset before the reply: %w", io.ErrUnexpectedEOF)

// apiError returns the error that the SDK would decode from a wire code.
func apiError(code, format string, args ...any) error {
	msg := fmt.Sprintf(format, args...)
	switch code {
	case "TargetGroupNotFound":
		return &types.TargetGroupNotFoundException{Message: &msg}
	case "LoadBalancerNotFound":
		return &types.LoadBalancerNotFoundException{Message: &msg}
	case "ListenerNotFound":
		return &types.ListenerNotFoundException{Message: &msg}
	case "RuleNotFound":
		return &types.RuleNotFoundException{Message: &msg}
	case "InvalidTarget":
		return &types.InvalidTargetException{Message: &msg}
	case "TooManyTargets":
		return &types.TooManyTargetsException{Message: &msg}
	case "TooManyRegistrationsForTargetId":
		return &types.TooManyRegistrationsForTargetIdException{Message: &msg}
	case "HealthUnavailable":
		return &types.HealthUnavailableException{Message: &msg}
	case "DuplicateTargetGroupName":
		return &types.DuplicateTargetGroupNameException{Message: &msg}
	case "DuplicateTagKeys":
		return &types.DuplicateTagKeysException{Message: &msg}
	case "TooManyTargetGroups":
		return &types.TooManyTargetGroupsException{Message: &msg}
	case "InvalidConfigurationRequest":
		return &types.InvalidConfigurationRequestException{Message: &msg}
	case "TooManyTags":
		return &types.TooManyTagsException{Message: &msg}
	case "ResourceInUse":
		return &types.ResourceInUseException{Message: &msg}
	case "PriorityInUse":
		return &types.PriorityInUseException{Message: &msg}
	case "TooManyRules":
		return &types.TooManyRulesException{Message: &msg}
	case "OperationNotPermitted":
		return &types.OperationNotPermittedException{Message: &msg}
	case "TargetGroupAssociationLimit":
		return &types.TargetGroupAssociationLimitException{Message: &msg}
	case "TooManyUniqueTargetGroupsPerLoadBalancer":
		return &types.TooManyUniqueTargetGroupsPerLoadBalancerException{Message: &msg}
	case "TooManyActions":
		return &types.TooManyActionsException{Message: &msg}
	case "IncompatibleProtocols":
		return &types.IncompatibleProtocolsException{Message: &msg}
	case "UnsupportedProtocol":
		return &types.UnsupportedProtocolException{Message: &msg}
	case "InvalidLoadBalancerAction":
		return &types.InvalidLoadBalancerActionException{Message: &msg}
	}
	if statusOf(code) >= http.StatusInternalServerError {
		return &smithy.GenericAPIError{Code: code, Message: msg, Fault: smithy.FaultServer}
	}
	return &smithy.GenericAPIError{Code: code, Message: msg, Fault: smithy.FaultClient}
}

func invalid(format string, args ...any) error {
	return apiError("ValidationError", format, args...)
}

func statusOf(code string) int {
	switch code {
	case "InternalFailure", "InternalError", "HealthUnavailable":
		return http.StatusInternalServerError
	case "ServiceUnavailable", "RequestLimitExceeded":
		return http.StatusServiceUnavailable
	case "AccessDenied", "UnauthorizedOperation", "ExpiredToken", "InvalidClientTokenId":
		return http.StatusForbidden
	}
	return http.StatusBadRequest
}

func codeOf(err error) string {
	if err == nil {
		return ""
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return CodeAbandoned
}
