package queue

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// cacheLag is about how long the cache takes to show a write.
const cacheLag = 100 * time.Millisecond

// AfterPatch turns the error of a patch with a precondition into a [Func]'s results. An object that
// is gone, replaced or changed is no failure: the cache is about to say so.
func AfterPatch(err error) (again time.Duration, _ error) {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || isOtherUID(err) {
		return cacheLag, nil
	}
	return 0, err
}

// isOtherUID matches the API server's other way of refusing a UID: as a change to a fixed field.
func isOtherUID(err error) bool {
	cause, found := apierrors.StatusCause(err, "FieldValueInvalid")
	return found && cause.Field == "metadata.uid"
}
