// A QEMU plugin that prints how many instructions have run whenever the guest calls getsid().
// conda-forge ships QEMU without its plugin header, so the calls used are declared here.

#include <inttypes.h>
#include <stdio.h>

typedef struct {
  void* scoreboard;
  size_t offset;
} Counter;

void* qemu_plugin_scoreboard_new(size_t element_size);
uint64_t qemu_plugin_u64_sum(Counter counter);
size_t qemu_plugin_tb_n_insns(const void* block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*callback)(uint64_t, void*));
void qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(void* block, int operation, Counter counter,
                                                       uint64_t amount);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t plugin, void (*callback)(uint64_t, unsigned,
                                                                                int64_t, int64_t));

enum { kInlineAdd = 0, kGetsid = 156 };

int qemu_plugin_version = 5;
static Counter executed;

static void count_block(uint64_t plugin, void* block) {
  const size_t length = qemu_plugin_tb_n_insns(block);
  qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(block, kInlineAdd, executed, length);
}

static void report(uint64_t plugin, unsigned cpu, int64_t call, int64_t result) {
  if (call == kGetsid) fprintf(stderr, "executed %" PRIu64 "\n", qemu_plugin_u64_sum(executed));
}

int qemu_plugin_install(uint64_t plugin, const void* info, int argc, char** argv) {
  executed.scoreboard = qemu_plugin_scoreboard_new(sizeof(uint64_t));
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, count_block);
  qemu_plugin_register_vcpu_syscall_ret_cb(plugin, report);
  return 0;
}
