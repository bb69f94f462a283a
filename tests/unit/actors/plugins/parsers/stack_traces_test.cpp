#include "messages/base/text.hpp"
#include "tests/unit/actors/plugins/parser_outcome.hpp"

namespace weir::test {
namespace {

using Records = std::vector<std::string>;

/// Most of Python's, Node.js's, Java's, Rust's and Go's come from real runs.
const Records stack_traces{
    R"~(2026-12-30 01:41:24,835 ERROR order
failed
Traceback (most recent call last):
  File "/app/a.py", line 5, in f
    try: {}["a"]
         ~~^^^^^
KeyError: 'a'

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "/app/a.py", line 7, in f
    try: raise OutOfStock("no bolts\nin store 7\n\nask again") from e
         ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
OutOfStock: no bolts
in store 7

ask again

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/app/a.py", line 10, in <module>
    try: f()
         ^^^
  File "/app/a.py", line 9, in f
    x=ValueError("bad\nDETAIL:  worse"); x.add_note("a note"); raise x
                                                               ^^^^^^^
ValueError: bad
DETAIL:  worse
a note)~",
    R"~(2026-12-30 01:41:24,839 ERROR group
  + Exception Group Traceback (most recent call last):
  |   File "/app/a.py", line 13, in <module>
  |     try: raise ExceptionGroup("many",[ValueError("a\nb"),TypeError()])
  |          ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  | ExceptionGroup: many (2 sub-exceptions)
  +-+---------------- 1 ----------------
    | ValueError: a
    | b
    +---------------- 2 ----------------
    | TypeError
    +------------------------------------)~",
    R"~(2026-12-30 01:41:24,839 INFO here
Stack (most recent call last):
  File "/app/a.py", line 16, in <module>
    logging.info("here",stack_info=True))~",
    R"~(  File "/app/b.py", line 1
    x = (
        ^
SyntaxError: '(' was never closed)~",
    R"~(Error: one
two
    at Object.<anonymous> (/app/a.js:3:15)
    at Module._compile (node:internal/modules/cjs/loader:1521:14) {
  [cause]: TypeError: in
  ner
      at Object.<anonymous> (/app/a.js:3:43)
      at Module._compile (node:internal/modules/cjs/loader:1521:14)
})~",
    R"~(AssertionError [ERR_ASSERTION]: Expected values to be strictly deep-equal:
+ actual - expected

  {
+   a: 1
-   a: 2
  }
    at Object.<anonymous> (/app/a.js:4:23)
    at Module._compile (node:internal/modules/cjs/loader:1521:14) {
  generatedMessage: true,
  code: 'ERR_ASSERTION',
  actual: [Object],
  expected: [Object],
  operator: 'deepStrictEqual'
})~",
    R"~(AggregateError: all
    at Object.<anonymous> (/app/a.js:5:15)
    at Module._compile (node:internal/modules/cjs/loader:1521:14) {
  [errors]: [
    Error: x
        at Object.<anonymous> (/app/a.js:5:35)
        at Module._compile (node:internal/modules/cjs/loader:1521:14)
  ]
})~",
    R"~(/app/a.js:6
throw new Oops("first\nsecond",{cause:new Error("why")})
^

Oops: first
second
    at Object.<anonymous> (/app/a.js:6:7)
    at Module._compile (node:internal/modules/cjs/loader:1521:14) {
  code: 7,
  [cause]: Error: why
      at Object.<anonymous> (/app/a.js:6:39)
      at Module._compile (node:internal/modules/cjs/loader:1521:14)
}

Node.js v20.20.2)~",
    R"~(node:internal/modules/cjs/loader:1210
  throw err;
  ^

Error: Cannot find module 'nope'
Require stack:
- /app/[eval]
    at Module._resolveFilename (node:internal/modules/cjs/loader:1207:15)
    at Module._load (node:internal/modules/cjs/loader:1038:27)
    at Module.require (node:internal/modules/cjs/loader:1289:19)
    at require (node:internal/modules/helpers:182:18)
    at [eval]:1:1
    at runScriptInThisContext (node:internal/vm:209:10)
    at node:internal/process/execution:118:14
    at [eval]-wrapper:6:24
    at runScript (node:internal/process/execution:101:62)
    at evalScript (node:internal/process/execution:133:3) {
  code: 'MODULE_NOT_FOUND',
  requireStack: [ '/app/[eval]' ]
}

Node.js v20.20.2)~",
    R"~(Exception in thread "main" A$Gone: first
second
{"a":1}
	at A.main(A.java:2)
	Suppressed: java.lang.Error: s
t
		... 1 more
Caused by: java.io.IOException: in
ner
	... 1 more)~",
    R"~(thread 'main' (28358) panicked at a.rs:1:76:
first
second
stack backtrace:
   0: std::panicking::begin_panic::<&str>
             at /rustc/library/std/src/panicking.rs:761:5
   1: a::main
   2: core::ops::function::FnOnce::call_once
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.)~",
    R"~(thread 'main' (28368) panicked at a.rs:1:43:
assertion `left == right` failed: sums
differ
  left: 1
 right: 2
stack backtrace:
   0: __rustc::rust_begin_unwind
             at /rustc/library/std/src/panicking.rs:689:5
   1: core::panicking::panic_fmt
             at /rustc/library/core/src/panicking.rs:80:14
   2: core::panicking::assert_failed_inner
             at /rustc/library/core/src/panicking.rs:434:23
   3: core::panicking::assert_failed::<i32, i32>
             at /rustc/library/core/src/panicking.rs:394:5
   4: a::main
   5: core::ops::function::FnOnce::call_once
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.)~",
    R"~(panic: runtime error: invalid memory address or nil pointer dereference
	panic: again
	and again
[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x4894cd]

goroutine 7 [running]:
main.main.func1.1()
	/app/a.go:7 +0x3b
panic({0x496b80?, 0x550c80?})
	/go/src/runtime/panic.go:860 +0x13a
main.(*C).T(...)
	/app/a.go:4
main.main.func1()
	/app/a.go:7 +0x2d
created by main.main in goroutine 1
	/app/a.go:7 +0xa8)~",
    R"~(fatal error: all goroutines are asleep - deadlock!

goroutine 1 [sync.Mutex.Lock]:
internal/sync.runtime_SemacquireMutex(0x2a57bd95c1e0?, 0x38?, 0x412dbd?)
	/go/src/runtime/sema.go:95 +0x25
internal/sync.(*Mutex).lockSlow(0x2a57bda08008)
	/go/src/internal/sync/mutex.go:149 +0x15d
internal/sync.(*Mutex).Lock(...)
	/go/src/internal/sync/mutex.go:70
sync.(*Mutex).Lock(...)
	/go/src/sync/mutex.go:46
main.main()
	/app/a.go:8 +0x96)~",
    R"~(Unhandled exception. System.InvalidOperationException: first
second
 ---> System.IO.IOException: in
ner
   at Shop.Cart.Load() in /app/Cart.cs:line 9
   --- End of inner exception stack trace ---
   at Shop.Cart.Total() in /app/Cart.cs:line 18
--- End of stack trace from previous location ---
   at Program.Main())~",
    R"~(fail: Shop.Cart[0]
      no total
      System.Exception: first
second
         at Shop.Cart.Total())~",
    R"~(app.rb:5:in `rescue in total': first (Shop::OutOfStock)
second
	from app.rb:2:in `total'
	from app.rb:8:in `<main>'
app.rb:3:in 'Integer#/': divided by 0 (ZeroDivisionError)
	from app.rb:3:in 'Object#total')~",
    R"~(E, [2026-01-02T03:04:05.000000 #7] ERROR -- : first
second (RuntimeError)
app.rb:3:in `total'
app.rb:8:in `<main>')~",
    R"~(2026-01-02 03:04:05 ERROR no total
com.shop.OutOfStock: first
second
	at com.shop.Cart.total(Cart.java:18)
	... 12 common frames omitted)~",
    R"~(2026/01/02 03:04:05 http: panic serving 192.0.2.7:4711: boom
goroutine 5 [running]:
net/http.(*conn).serve.func1()
	/go/src/net/http/server.go:1947 +0xbe)~",
    R"~(2026-01-02T03:04:05.000Z	ERROR	no total
main.total
	/app/a.go:7
runtime.main
	/go/src/runtime/proc.go:283)~",
    R"~(thread 'main' panicked at src/main.rs:2:5:
first
second
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace)~",
    R"~(Microsoft.Data.SqlClient.SqlException (0x80131904): Timeout
   at A.B() in /s/A.cs:line 3
ClientConnectionId:0a-1b
Error Number:-2,State:0,Class:11)~",
    "java.lang.RuntimeException: Batch failed:\nERROR: dup key\nHint: x\n\tat A.main(A.java:2)",
    R"~(2026-01-02 03:04:05,000 ERROR failed
Traceback (most recent call last):
  File "/app/a.py", line 12, in sub
RuntimeError: command failed
ERROR: relation "x" does not exist
LINE 1: select)~",
    R"~(<anonymous_script>:1
{

SyntaxError: Expected property name or '}' in JSON at position 1
    at JSON.parse (<anonymous>)

Node.js v20.20.2)~",
    R"~(Error: no config

Caused by:
    0: cannot read shop.toml
    1: No such file or directory (os error 2))~",
};

/// With `restarts`, also after a restart at each line.
void expect_records(const Records& records, bool restarts = false) {
  const FilterChainFactory chain = fuzz::chain_of("parser: multiline");
  const std::string text = join(records, "\n");
  for (size_t line = 0; line < (restarts ? split(text, '\n').size() : 1); ++line) {
    Records bodies;
    for (const OwnedEvent& event : fuzz::run_lines(chain, text, line)) bodies.push_back(event.body);
    ASSERT_EQ(bodies, records) << "restarted at line " << line;
  }
}

TEST(StackTraces, AreWholeWithTheirCausesAndLongMessages) {
  for (const std::string& trace : stack_traces) expect_records({trace, "INFO next"}, true);
}

TEST(StackTraces, AreWholeAtTheEndOfAFile) {
  for (const std::string& trace : stack_traces) expect_records({trace});
}

TEST(StackTraces, ThatFollowEachOtherStayApart) {
  for (const std::string& trace : stack_traces) {
    // Ruby prints a cause like another exception, and Python begins a SyntaxError with a blank.
    if (!trace.starts_with("app.rb") && !trace.starts_with(' ')) expect_records({trace, trace});
  }
  const std::string python =
      "Traceback (most recent call last):\n  File \"a\", line 1\nStopIteration";
  expect_records({python, python});
}

TEST(StackTraces, AGroupOfExceptionsIsWholeAndJoinsOnlyALineThatMayReportIt) {
  const std::string group = R"(  + Exception Group Traceback (most recent call last):
  |   File "/app/a.py", line 6, in f
  | ExceptionGroup: g (1 sub-exception)
  +-+---------------- 1 ----------------
    | ValueError: a
b
    +------------------------------------)";
  expect_records({"INFO before", group, group, "printed", "ERROR failed\n" + group}, true);
}

TEST(StackTraces, TakeNoLinesThatMerelyFollow) {
  expect_records({"Error: no route", "ERROR: gave up", "INFO up"});
  expect_records({"ERROR: a\nTraceback (most recent call last):\n  File \"a\", line 1\nOops: b",
                  "ERROR: c", "INFO: d"});
  expect_records(
      {"Error: no route", "retrying", "ready\n  on port 80", "INFO up", "printed", "init(5)"});
  expect_records({"Error: x\n    at f (a.js:1:1)", "listening", "INFO up"});
  expect_records(
      {"panic: x\n\ngoroutine 1 [running]:\nmain.main()\n\t/a.go:5\nexit status 2", "up"});
  expect_records({"INFO a\nTraceback (most recent call last):\n  File \"a\", line 1\nOops: b",
                  R"({"msg":"c"})", "INFO d"});
}

TEST(StackTraces, ATrickleOfOtherLinesDoesNotPutOffTheFlush) {
  FilterChain chain = fuzz::chain_of("parser: multiline")();
  chain.run(payload_of({"Error: x", "a"}), 0, 2);
  EXPECT_EQ(chain.age(600ms, {}).events->count(), 0U);
  chain.run(payload_of({"b"}), 0, 1);
  EXPECT_THAT(bodies_of(*chain.age(600ms, {}).events), ElementsAre("Error: x", "a", "b"));
}

TEST(StackTraces, LinesThatWaitedKeepTheirOwnTimes) {
  EXPECT_THAT(outcome_of("parser: [container, multiline]",
                         "2026-01-01T00:00:01Z stdout F INFO a\n2026-01-01T00:00:02Z stdout F b\n"
                         "2026-01-01T00:00:03Z stdout F INFO c"),
              ElementsAre("INFO a | stream='stdout' @2026-01-01T00:00:01Z",
                          "b | stream='stdout' @2026-01-01T00:00:02Z",
                          "INFO c | stream='stdout' @2026-01-01T00:00:03Z"));
}

}  // namespace
}  // namespace weir::test
