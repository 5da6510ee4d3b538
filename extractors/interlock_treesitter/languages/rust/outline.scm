(function_item name: (_) @name type_parameters: (_)? @generics parameters: (_) @parameters return_type: (_)? @returns) @definition.function
(function_signature_item name: (_) @name type_parameters: (_)? @generics parameters: (_) @parameters return_type: (_)? @returns) @definition.function
; A trait's methods may share their names with the type's own, and with another trait's.
(impl_item type: [(reference_type type: (_) @name) (type_identifier) @name (generic_type) @name (scoped_type_identifier name: (_) @name) (primitive_type) @name (array_type) @name (tuple_type) @name (dynamic_type trait: (_) @name)] @variant) @definition.scope
(struct_item name: (_) @name) @definition.struct
(union_item name: (_) @name) @definition.struct
(enum_item name: (_) @name) @definition.enum
(trait_item name: (_) @name) @definition.trait
(type_item name: (_) @name) @definition.type
(type_item type: (_) @base) @derived
(mod_item name: (_) @name) @definition.module
(const_item name: (_) @name) @definition.constant
(static_item name: (_) @name) @definition.variable
(macro_definition name: (_) @name) @definition.macro
(enum_variant name: (_) @name) @definition.constant @public
(field_declaration name: (_) @name) @definition.field

(_ (visibility_modifier)) @public
(trait_item body: (declaration_list (_) @public))
(impl_item trait: (_) body: (declaration_list (_) @public))

(self_parameter) @parameter.receiver
(parameter pattern: (self)) @parameter.receiver
(parameter pattern: (identifier) @name) @parameter.plain
(parameter pattern: [(tuple_pattern) (struct_pattern) (tuple_struct_pattern) (reference_pattern) (ref_pattern) (slice_pattern) "_"]) @parameter.plain
(variadic_parameter) @parameter.rest

(use_declaration argument: (identifier) @module) @import
(use_declaration argument: (scoped_identifier path: (_) @module name: (_) @name)) @import
(use_declaration argument: (use_as_clause path: [(identifier) @module (scoped_identifier path: (_) @module name: (_) @name)] alias: (_) @alias)) @import
(use_declaration argument: (use_wildcard (_) @module) @all) @import
(use_declaration argument: (scoped_use_list path: (_) @module list: (use_list [
  (identifier) @name
  (self) @name
  (scoped_identifier path: (_) @submodule name: (_) @name)
  (use_as_clause path: [(identifier) @name (self) @name (scoped_identifier path: (_) @submodule name: (_) @name)] alias: (_) @alias)
  (use_wildcard (_) @submodule) @all
  (scoped_use_list path: (_) @submodule list: (use_list [
    (identifier) @name
    (self) @name
    (use_as_clause path: (identifier) @name alias: (_) @alias)
    ; Names nested deeper than this count as "everything".
    [(scoped_identifier) (scoped_use_list) (use_wildcard)] @all
  ]))
]))) @import
(use_declaration argument: (use_list) @module @all) @import

; A struct literal must name every field.
(struct_item name: (_) @name body: (field_declaration_list) @fields) @definition.struct
(field_declaration name: (_) @name) @parameter.keyword
