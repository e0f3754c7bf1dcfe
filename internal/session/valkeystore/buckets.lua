-- The generic cell rate algorithm: gateway:buckets has the time, in microseconds, at which each bucket is full again.
-- It returns 0, or how long to wait. Past the bound, the buckets that are nearest to full are forgotten.
local key, name, interval, burst, most = 'gateway:buckets', ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]

local full = math.max(tonumber(redis.call('ZSCORE', key, name) or 0), now)
local wait = full - now - (burst - 1) * interval
if wait >= 1 then return math.ceil(wait) end
redis.call('ZADD', key, full + interval, name)

local surplus = math.max(redis.call('ZCOUNT', key, '-inf', now), redis.call('ZCARD', key) - most)
if surplus > 0 then redis.call('ZREMRANGEBYRANK', key, 0, math.min(surplus, 100) - 1) end
return 0
