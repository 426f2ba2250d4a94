// Runs a Team on pretended cores and prints, for each task in the order that they began, whether a
// big ('B') or a little ('l') core took it.
//   little_cores TASKS CALLER'S-SPEED OTHER-THREAD'S-SPEED

#include <cstdlib>
#include <iostream>
#include <string>

#include "engine/cores.h"
#include "engine/team.h"

namespace {
float other_speed;
thread_local float speed = other_speed;
}  // namespace

float fastsr::core_speed() { return speed; }

int main(int, char** arguments) {
  std::string takers(std::atoi(arguments[1]), '-');
  other_speed = std::atof(arguments[3]);
  speed = std::atof(arguments[2]);
  fastsr::Team team(2);
  // Until both members have told their speeds.
  for (bool both = false; !both;) {
    std::atomic<int> members = 0;
    team.run(50, [&](int, int member) {
      members |= 1 << member;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    });
    both = members == 3;
  }
  std::atomic<int> begun = 0;
  team.run(takers.size(), [&](int, int) {
    takers[begun++] = speed == 1 ? 'B' : 'l';
    std::this_thread::sleep_for(std::chrono::duration<float, std::milli>(1 / speed));
  });
  std::cout << takers;
}
