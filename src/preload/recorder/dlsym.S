// Jumps to what choose_dlsym(library, name, return address) gives, with the stack as it was.
  .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  movq (%rsp), %rdx
  subq $24, %rsp
  .cfi_adjust_cfa_offset 24
  movq %rdi, (%rsp)
  movq %rsi, 8(%rsp)
  call choose_dlsym
  movq (%rsp), %rdi
  movq 8(%rsp), %rsi
  addq $24, %rsp
  .cfi_adjust_cfa_offset -24
  jmp *%rax
  .cfi_endproc
  .size dlsym, . - dlsym

  .section .note.GNU-stack, "", @progbits
