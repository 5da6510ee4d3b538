((call target: (identifier) @_def (arguments . (alias) @name @path)) @definition.module
  (#any-of? @_def "defmodule" "defprotocol"))
((call target: (identifier) @_def (arguments . (alias) @name)) @definition.scope (#eq? @_def "defimpl"))
; A function has one definition for each clause.
((call
  target: (identifier) @_def
  (arguments . [
    (identifier) @name @callable
    (call target: (identifier) @name (arguments) @parameters)
    (binary_operator left: [(identifier) @name @callable (call target: (identifier) @name (arguments) @parameters)] operator: "when")]))
  @definition.function @repeatable
  (#any-of? @_def "def" "defp" "defmacro" "defmacrop" "defguard" "defguardp" "defdelegate"))
((call target: (identifier) @_def) @private (#any-of? @_def "defp" "defmacrop" "defguardp"))
; What a module uses may define any function in it.
((call (do_block (call target: (identifier) @_use (arguments . (alias) @base)))) @derived (#eq? @_use "use"))

; A parameter is a pattern, and has no name that a caller could give.
((call
  target: (identifier) @_def
  (arguments . [(call (arguments (_) @parameter.plain)) (binary_operator left: (call (arguments (_) @parameter.plain)))]))
  (#match? @_def "^def"))
(binary_operator operator: "\\\\") @optional

((call target: (identifier) @_alias (arguments . (alias) @name @path .)) @import (#eq? @_alias "alias"))
((call target: (identifier) @_alias (arguments . (alias) @name @path (keywords (pair value: (alias) @alias)))) @import
  (#eq? @_alias "alias"))
((call target: (identifier) @_alias (arguments . (dot left: (alias) @module right: (tuple (alias) @name @path)))) @import
  (#eq? @_alias "alias"))
((call target: (identifier) @_import (arguments . (alias) @module @all)) @import (#eq? @_import "import"))
