-- One exchange with a Redis store; store.py describes it, and sqlite_store.py does the same.
-- ARGV is the request as JSON, then the pages of its batch, then those of its lesson.

local meta, cells, cursors, tokens, lessons, worker = unpack(KEYS)
local request = cjson.decode(ARGV[1])

local stored = redis.call('HMGET', meta, 'settings', 'key', 'cursor')
local settings = stored[1] or request.settings
if settings ~= request.settings then return {settings} end
local key = stored[2] ~= '' and stored[2] or request.key
local cursor = tonumber(stored[3] or 0)
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6

local function fading(time)
  if request.half_life == 0 then return 1 end
  return 0.5 ^ (math.max(now - time, 0) / request.half_life)
end

local function apply(first, last)
  for page = first, last do
    for _, entry in ipairs(cjson.decode(ARGV[page])) do
      local cell, count, total, time, status, token, window = unpack(entry)
      local expires = math.max(time + window, now) + math.max(window, request.least_grace)
      if token == '' or redis.call('ZADD', tokens, 'NX', expires, token) == 1 then
        local old = cjson.decode(redis.call('HGET', cells, cell) or '[0,0,0,0]')
        local kept, fresh = fading(old[3]), fading(time)
        redis.call('HSET', cells, cell, string.format('[%.17g,%.17g,%.17g,%d]',
          kept * old[1] + fresh * count, kept * old[2] + fresh * total, now,
          status ~= 0 and status or old[4]))
        cursor = cursor + 1
        redis.call('ZADD', cursors, cursor, cell)
      end
    end
  end
end

-- A server that is out of memory refuses a script only at its first write, so start with one.
redis.call('HSET', meta, 'settings', settings, 'key', key)

local record = redis.call('HMGET', worker, 'number', 'previous')
local number, previous = tonumber(record[1] or 0), tonumber(record[2] or 0)
if number < request.number then
  previous = number
  apply(2, 1 + request.pages)
end
local learned = request.lesson_key ~= '' and redis.call('SADD', lessons, request.lesson_key) == 1
if learned then apply(2 + request.pages, #ARGV) end

redis.call('HSET', worker, 'number', request.number, 'previous', previous)
redis.call('EXPIRE', worker, request.worker_life)
redis.call('HSET', meta, 'cursor', cursor)
redis.call('ZREMRANGEBYSCORE', tokens, '-inf', now)
local latest = redis.call('ZRANGE', tokens, -1, -1, 'WITHSCORES')[2]
if latest then redis.call('EXPIRE', tokens, math.ceil(latest - now)) end

local whole = previous == 0 or previous ~= request.number - 1
local reply = {settings, key, string.format('%.17g', now), cursor, whole and 1 or 0, learned and 1 or 0}
local changed = redis.call('ZRANGEBYSCORE', cursors, whole and 0 or request.cursor + 1, '+inf')
for first = 1, #changed, request.page do
  local last, rows = math.min(first + request.page - 1, #changed), {}
  for i, state in ipairs(redis.call('HMGET', cells, unpack(changed, first, last))) do
    if state then rows[#rows + 1] = '[' .. changed[first + i - 1] .. ',' .. state .. ']' end
  end
  reply[#reply + 1] = '[' .. table.concat(rows, ',') .. ']'
end
return reply
