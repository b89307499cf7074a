# An MCP server on stdio. It logs what it hears, and its arguments choose its quirks.
quirks=" $* "
has() { [[ $quirks == *" $1 "* ]]; }
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
refuse() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":%s,"message":"%s"}}\n' "$id" "$1" "$2"; }
say() { reply '{"content":[{"type":"text","text":"'"$1"'"}]}'; }
field() { [[ $line =~ \"$1\":\"?([^\",}]*) ]] && echo "${BASH_REMATCH[1]}"; }

echo $$ >>pids
has stubborn && { trap '' TERM; sleep 300 & echo $! >>pids; }
has chatty && echo ready
has dying && { echo "no such key: $API_KEY" >&2; exit 7; }
while read -r line; do
  echo "$line" >>heard
  has silent && continue
  id=$(field id)
  case $(field method) in
    initialize)
      if has modern; then refuse -32601 "no handshake here"; has strict && exit; continue; fi
      reply '{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"fake","version":"1"}}' ;;
    server/discover)
      has modern && reply '{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"ttlMs":0,"cacheScope":"private"}' ;;
    tools/list) reply "$(<"page$(field cursor).json")" ;;
    tools/call)
      case $(field remote) in
        pid) say $$ ;;
        key) say "key $API_KEY" ;;
        read) if text=$(cat "$(field path)" 2>/dev/null); then say "$text"; else say unreadable; fi ;;
        structured) reply '{"content":[{"type":"text","text":"3"}],"structuredContent":{"sum":3}}' ;;
        image) reply '{"content":[{"type":"image","data":"AA==","mimeType":"image/png"}]}' ;;
        error) reply '{"content":[{"type":"text","text":"the disk is full"}],"isError":true}' ;;
        unknown) refuse -32602 "no such tool" ;;
        crash) echo "out of memory" >&2; exit 9 ;;
        hang) ;;
        *) say done ;;
      esac ;;
  esac
done
has stubborn && wait
