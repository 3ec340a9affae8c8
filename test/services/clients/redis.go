//go:build linux

package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/services/harness"
)

func openRedis(connectionCount int) *redis.Client {
	options, err := redis.ParseURL(getServerURL("SERVICE_REDIS"))
	harness.ExitOnError(err)
	options.PoolSize = connectionCount
	options.PoolTimeout = time.Minute
	client := redis.NewClient(options)
	harness.ExitOnError(client.Ping(background).Err())
	return client
}

func ignoreMiss(err error) error {
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return err
}

// Long polls for messages hold every connection of the pool.
var redisBlockingPops = harness.Scenario{
	Start: func(string) {
		client := openRedis(5)
		harness.Handle("/inbox", func(id int) error { return awaitMessage(client, id) })
	},
	Load:   []harness.Load{{Path: "/inbox", Rate: 30, Clients: 30}},
	WarmUp: time.Second,
}

func awaitMessage(client *redis.Client, user int) error {
	return ignoreMiss(client.BLPop(background, time.Second, "inbox:"+strconv.Itoa(user)).Err())
}

// A feed fetches its posts with a round trip each, where one MGET would do.
var redisGetInALoop = harness.Scenario{
	Start: func(string) {
		client := openRedis(10)
		harness.Handle("/feed", func(int) error { return loadFeed(client, 1000) })
	},
	Load:   []harness.Load{{Path: "/feed", Rate: 10, Clients: 3}},
	WarmUp: 500 * time.Millisecond,
}

func loadFeed(client *redis.Client, posts int) error {
	for post := range posts {
		if err := ignoreMiss(client.Get(background, "post:"+strconv.Itoa(post)).Err()); err != nil {
			return err
		}
	}
	return nil
}

// Pipelines that block hold every connection of the pool.
var redisPipelines = harness.Scenario{
	Start: func(string) {
		client := openRedis(4)
		harness.Handle("/drain", func(id int) error { return drainQueues(client, id) })
	},
	Load:   []harness.Load{{Path: "/drain", Rate: 30, Clients: 30}},
	WarmUp: time.Second,
}

func drainQueues(client *redis.Client, user int) error {
	ctx, pipeline := context.Background(), client.Pipeline()
	pipeline.BLPop(ctx, time.Second, "outbox:"+strconv.Itoa(user))
	_, err := pipeline.Exec(ctx)
	return ignoreMiss(err)
}
