-- The keys, their fields and the terms of the index are a stored format.
--
-- gateway:record:ID   a hash with the fields of a row
-- gateway:sessions    the IDs by expiry, in milliseconds; gateway:people is the same for people
-- gateway:activity    the IDs of sessions by their last stored activity
-- gateway:index       "TERM ID" for each term by which a record is found
-- gateway:terms       the terms of each ID, which outlast a record that has expired
-- gateway:changes     a stream of the last changes, numbered by gateway:sequence
--
-- Only a session's own key has a time to live, so a server that evicts such keys never loses a block or an index.

local call = redis.call
local keptChanges, page = 10000, 500

local function now()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- A row is {ID, version, generation, created, head, sealed}.
local function read(id, withSealed)
  local key = 'gateway:record:' .. id
  local f = call('HMGET', key, 'version', 'generation', 'created', 'head')
  if not f[1] then return nil end
  return {id, f[1], f[2], f[3], f[4], withSealed and call('HGET', key, 'sealed') or ''}
end

local function announce(kind, row, actor)
  local number = string.format('%d-0', call('INCR', 'gateway:sequence'))
  call('XADD', 'gateway:changes', 'MAXLEN', '~', keptChanges, number, 'kind', kind, 'actor', actor or '',
    'id', row[1], 'version', row[2], 'generation', row[3], 'created', row[4], 'head', row[5], 'sealed', row[6])
end

local function unindex(id)
  for term in string.gmatch(call('HGET', 'gateway:terms', id) or '', '%S+') do
    call('ZREM', 'gateway:index', term .. ' ' .. id)
  end
  call('ZREM', 'gateway:activity', id)
  call('ZREM', 'gateway:sessions', id)
  call('ZREM', 'gateway:people', id)
  return call('HDEL', 'gateway:terms', id)
end

local commands = {}

-- A full server refuses a script only at its first write, and only if that needs memory. So put
-- begins with one that does, and delete with one that does not: a sign-out works on a full server.
function commands.put(id, former, version, created, head, sealed, list, expires, active, terms)
  local key, old = 'gateway:record:' .. id, read(id)
  if not old and former ~= '' then return {'ended'} end
  if old and old[2] ~= former then return {'conflict'} end
  if created == '0' then created = old and old[4] or string.format('%d', now()) end
  local generation = string.format('%d', old and old[3] + 1 or 1)
  call('HSET', key, 'version', version, 'generation', generation, 'created', created, 'head', head, 'sealed', sealed)
  if list == 'sessions' then call('PEXPIREAT', key, expires) end
  unindex(id)
  call('HSET', 'gateway:terms', id, terms)
  for term in string.gmatch(terms, '%S+') do
    call('ZADD', 'gateway:index', 0, term .. ' ' .. id)
  end
  call('ZADD', 'gateway:' .. list, expires, id)
  if active ~= '0' then call('ZADD', 'gateway:activity', active, id) end
  announce('put', {id, version, generation, created, head, sealed})
  return {'ok', generation, created}
end

function commands.delete(id, version)
  if call('DEL', 'gateway:record:' .. id) + unindex(id) > 0 then
    announce('delete', {id, version, 0, 0, '', ''})
  end
  return 'ok'
end

function commands.revoke(id, version, actor)
  local row = read(id, true)
  if row then
    call('DEL', 'gateway:record:' .. id)
    row[2], row[3] = version, row[3] + 1
    announce('revoke', row, actor)
  end
  return commands.delete(id, version)
end

local function readAll(ids, withSealed)
  local rows = {}
  for _, id in ipairs(ids) do
    rows[#rows + 1] = read(id, withSealed)
  end
  return rows
end

function commands.get(withSealed, ...)
  return readAll({...}, withSealed == '1')
end

-- find returns the ID after which to go on, or '', and a page of rows.
function commands.find(withSealed, term, after)
  local ids = call('ZRANGEBYLEX', 'gateway:index', '(' .. term .. ' ' .. after, '(' .. term .. '!', 'LIMIT', 0, page)
  for i, member in ipairs(ids) do
    ids[i] = string.sub(member, #term + 2)
  end
  return {ids[page] or '', readAll(ids, withSealed == '1')}
end

function commands.inactive(since, most)
  return call('ZRANGEBYSCORE', 'gateway:activity', '-inf', since, 'LIMIT', 0, most)
end

local function sequence() return tonumber(call('GET', 'gateway:sequence') or 0) end

-- A change is {number, kind, actor} and a row.
local function changeOf(entry)
  local change = {string.match(entry[1], '%d+')}
  for i = 2, #entry[2], 2 do
    change[#change + 1] = entry[2][i]
  end
  return change
end

-- position returns the last change. It makes one if the stream is new, or has lost its end.
function commands.position(version)
  local last = call('XREVRANGE', 'gateway:changes', '+', '-', 'COUNT', 1)[1]
  if not last or tonumber(changeOf(last)[1]) ~= sequence() then
    call('DEL', 'gateway:changes')
    announce('begin', {'', version, 0, 0, '', ''})
    last = call('XRANGE', 'gateway:changes', '-', '+')[1]
  end
  return changeOf(last)
end

-- poll removes some records that have expired. It returns the last number, the counts, the
-- version of the change that the caller has, if that is still there, and a page of those after it.
function commands.poll(number, version)
  for _, list in ipairs({'gateway:sessions', 'gateway:people'}) do
    for _, id in ipairs(call('ZRANGEBYSCORE', list, '-inf', now(), 'LIMIT', 0, 50)) do
      commands.delete(id, version)
    end
  end
  local known, changes = '', {}
  for _, entry in ipairs(call('XRANGE', 'gateway:changes', number .. '-0', '+', 'COUNT', page)) do
    local change = changeOf(entry)
    if change[1] == number then known = change[5] else changes[#changes + 1] = change end
  end
  return {sequence(), call('ZCARD', 'gateway:sessions'), call('ZCARD', 'gateway:people'), known, changes}
end

return commands[ARGV[1]](unpack(ARGV, 2))
