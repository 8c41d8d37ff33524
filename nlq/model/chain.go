package model

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// coolDown is how long a failed endpoint stays behind its fallback.
const coolDown = 30 * time.Second

// Chain is an endpoint and its fallback, which may be nil.
type Chain struct{ First, Fallback *Client }

// Chat asks the first endpoint, and the fallback if that fails. The first gets
// half of the time left, so that a hang does not take the fallback's turn.
func (c Chain) Chat(ctx context.Context, request Request) (Reply, error) {
	first, second := c.First, c.Fallback
	if second == nil {
		return first.Chat(ctx, request)
	}
	if time.Since(time.Unix(0, first.failedAt.Load())) < coolDown {
		first, second = second, first
	}
	share := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		share, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	reply, err := first.Chat(share, request)
	fault := FaultOf(err)
	if fault == "" || ctx.Err() != nil {
		return reply, err
	}
	if fault != TooLong && fault != Rejected {
		first.failedAt.Store(time.Now().UnixNano())
	}
	reply, secondErr := second.Chat(ctx, request)
	if secondErr == nil || errors.Is(secondErr, context.Canceled) {
		return reply, secondErr
	}
	return reply, fmt.Errorf("%w, and %w", err, secondErr)
}

// Price is the most that a call through the chain can be charged.
func (c Chain) Price() Price {
	price := c.First.Price
	if c.Fallback != nil {
		price.Input = max(price.Input, c.Fallback.Price.Input)
		price.Output = max(price.Output, c.Fallback.Price.Output)
	}
	return price
}
