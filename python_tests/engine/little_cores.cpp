// Runs a Team on pretended cores and prints, for each task in the order that they began, whether a
// big ('B') or a little ('l') core took it.
//   little_cores TASKS CALLER'S-SPEED OTHER-THREAD'S-SPEED [alone]
// With a fourth argument the other thread is lent, and stays away from the job that counts.

#include <cstdlib>
#include <iostream>
#include <string>

#include "engine/cores.h"
#include "engine/team.h"

namespace {
float other_speed;
thread_local float speed = other_speed;
bool withheld = false;

void lend(void (*function)(void*), void* data, unsigned, unsigned) {
  std::jthread other;
  if (!withheld) other = std::jthread(function, data);
  function(data);
}
}  // namespace

float fastsr::core_speed() { return speed; }

int main(int count, char** arguments) {
  std::string takers(std::atoi(arguments[1]), '-');
  other_speed = std::atof(arguments[3]);
  speed = std::atof(arguments[2]);
  fastsr::Team team(2, count > 4 ? lend : nullptr);
  // Until both members have told their speeds.
  for (bool both = false; !both;) {
    std::atomic<int> members = 0;
    team.assemble([&] {
      team.run(50, [&](int, int member) {
        members |= 1 << member;
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      });
    });
    both = members == 3;
  }
  std::atomic<int> begun = 0;
  withheld = true;
  team.assemble([&] {
    team.run(takers.size(), [&](int, int) {
      takers[begun++] = speed == 1 ? 'B' : 'l';
      std::this_thread::sleep_for(std::chrono::duration<float, std::milli>(1 / speed));
    });
  });
  std::cout << takers;
}
