// call_boxed(functor, operator, keys, stack, kernel): calls a kernel of PyTorch's, which may throw. Our own
// C++ runtime cannot run a cleanup for another unwinder, so `leave_by_exception` is this frame's personality.
  .text
  .globl call_boxed
  .hidden call_boxed
  .type call_boxed, @function
call_boxed:
  .cfi_startproc
  .cfi_personality 0x1b, leave_by_exception  // A signed 32-bit offset from here.
  subq $8, %rsp
  .cfi_adjust_cfa_offset 8
  call *%r8
  addq $8, %rsp
  .cfi_adjust_cfa_offset -8
  ret
  .cfi_endproc
  .size call_boxed, . - call_boxed

  .section .note.GNU-stack, "", @progbits
