// Calls stub_resolve(name in %r10, slot in %r11) and jumps to its result, with the arguments as they were.
  .text
  .type resolve_and_jump, @function
resolve_and_jump:
  .cfi_startproc
  subq $184, %rsp
  .cfi_adjust_cfa_offset 184
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movups %xmm\n, 16 * \n(%rsp)
  .endr
  movq %rdi, 128(%rsp)
  movq %rsi, 136(%rsp)
  movq %rdx, 144(%rsp)
  movq %rcx, 152(%rsp)
  movq %r8, 160(%rsp)
  movq %r9, 168(%rsp)
  movq %r10, %rdi
  movq %r11, %rsi
  call stub_resolve
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movups 16 * \n(%rsp), %xmm\n
  .endr
  movq 128(%rsp), %rdi
  movq 136(%rsp), %rsi
  movq 144(%rsp), %rdx
  movq 152(%rsp), %rcx
  movq 160(%rsp), %r8
  movq 168(%rsp), %r9
  addq $184, %rsp
  .cfi_adjust_cfa_offset -184
  jmp *%rax
  .cfi_endproc
  .size resolve_and_jump, . - resolve_and_jump

  .section .note.GNU-stack, "", @progbits
