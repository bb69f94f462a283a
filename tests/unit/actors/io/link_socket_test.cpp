#include "actors/io/link_socket.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <future>

#include "messages/base/bytes.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

class LinkSocketTest : public testing::Test {
 protected:
  LinkSocketTest() {
    std::array<int, 2> ends{};
    require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "sockets");
    far_ = Descriptor(ends[1]);
    near_->attach(Descriptor(ends[0]), false);
    near_->listen({[this](std::string message) { heard_.push_back(std::move(message)); },
                   [this](const Error& cause) { broken_.set_value(cause.message); }});
  }

  /// Why the link has broken, once it has.
  std::string await_break() { return broken_.get_future().get(); }

  Strings heard_;
  std::promise<std::string> broken_;
  Reactor reactor_{2};
  Descriptor far_;
  std::shared_ptr<LinkSocket> near_ = std::make_shared<LinkSocket>(reactor_, std::nullopt);
};

TEST_F(LinkSocketTest, MessagesOfAnySizeArriveWholeAndInOrderThoughSentBeforeTheDialEnds) {
  const Strings sent{"hello", "", std::string(5 * mib, 'x'), "last"};
  auto far = std::make_shared<LinkSocket>(reactor_, std::nullopt);
  far->listen({[](const std::string&) {}, [](const Error&) {}});
  for (const std::string& message : sent) far->send(message);
  EXPECT_GT(far->unsent_bytes(), 5 * mib);
  far->attach(std::move(far_), true);
  bench::wait_until([&] { return far->unsent_bytes() == 0; }, "the messages to go out");
  far.reset();
  EXPECT_EQ(await_break(), "the connection was closed");
  EXPECT_TRUE(heard_ == sent);
}

TEST_F(LinkSocketTest, AFirstMessageThatIsTooLargeForAHelloEndsTheLink) {
  std::string size;
  put_fixed(size, uint32_t{1 * mib});
  for (const char byte : size) ASSERT_EQ(::write(far_.get(), &byte, 1), 1);
  EXPECT_THAT(await_break(), HasSubstr("does not speak as a Weir node"));
  EXPECT_THAT(heard_, ElementsAre());
}

}  // namespace
}  // namespace weir::test
