-- The commands of a Redis store that must be atomic; backend.py describes them.
-- A page that is appended twice counts once, so a script that fails half-way does no harm.

local meta, head, log = KEYS[1], KEYS[2], KEYS[3]
local command = ARGV[1]
local header = redis.call('HGET', meta, 'settings') or ''

-- A full Redis lets a script write on if its first write takes no memory, as this empty one does.
local function force()
  redis.call('ZREMRANGEBYRANK', log, 1, 0)
end

local function last_position()
  return tonumber(redis.call('ZRANGE', log, -1, -1, 'WITHSCORES')[2] or 0)
end

local function current_head()
  if header == '' then return '' end
  return string.format('%.0f/%s', last_position(), redis.call('HGET', meta, 'cursor') or 0)
end

if command == 'look' then
  local clock = redis.call('TIME')
  return {header, current_head(), clock[1], clock[2]}
end

if command == 'trim' then
  local left, most = redis.call('ZCOUNT', log, 0, ARGV[2]), tonumber(ARGV[3])
  if left > 0 then
    local rank = math.min(left, most) - 1
    local edge = redis.call('ZRANGE', log, rank, rank, 'WITHSCORES')[2]  -- fillers go with a page
    redis.call('ZREMRANGEBYRANK', log, 0, redis.call('ZCOUNT', log, 0, edge) - 1)
    if header ~= '' then redis.call('SET', head, current_head()) end
  end
  return left > most and 1 or 0
end

if header ~= ARGV[2] then return 0 end

if command == 'swap' then
  if header ~= '' then force() end
  header = ARGV[3]
  redis.call('HSET', meta, 'settings', header)
  redis.call('HINCRBY', meta, 'cursor', 1)
else
  -- To append: a position to exceed, whether to force, and the pages, each after its size.
  if ARGV[4] == '1' then force() end
  local clock, previous = redis.call('TIME'), last_position()
  local position = math.max(clock[1] * 1e6 + clock[2], ARGV[3] + 1, previous + 1)
  local pages, at = ARGV[5], 1
  while at <= #pages do
    local page, score = nil, string.format('%.0f', position)
    page, at = struct.unpack('>I4c0', pages, at)
    redis.call('ZADD', log, score, struct.pack('>I8I8', position, previous) .. page)
    -- A read can be limited only by its number of members, so a long page takes several.
    for filler = 1, #page / 4096 do
      redis.call('ZADD', log, score, '~' .. score .. ' ' .. filler)
    end
    previous, position = position, position + 1
  end
end
redis.call('SET', head, current_head())
return 1
