# What `cmake --install` puts in place, and the two Debian packages that `cpack` makes of it.

set(made "${PROJECT_BINARY_DIR}/share")
set(share "${CMAKE_INSTALL_DATADIR}")
set(docs "${share}/doc/weir")

# The binary writes its own man page and completions.
install(CODE "
  file(MAKE_DIRECTORY \"${made}\")
  foreach(job IN ITEMS man:weir.1 completions,bash:weir completions,zsh:_weir completions,fish:weir.fish)
    string(REGEX REPLACE [,:] \";\" words \${job})
    list(POP_BACK words name)
    execute_process(COMMAND \"$<TARGET_FILE:weir>\" \${words} OUTPUT_FILE \"${made}/\${name}\" COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
  execute_process(COMMAND gzip -9nf \"${made}/weir.1\" COMMAND_ERROR_IS_FATAL ANY)" COMPONENT node)

install(TARGETS weir COMPONENT node)
install(FILES "${made}/weir.1.gz" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1" COMPONENT node)
install(FILES "${made}/weir" DESTINATION "${share}/bash-completion/completions" COMPONENT node)
install(FILES "${made}/_weir" DESTINATION "${share}/zsh/vendor-completions" COMPONENT node)
install(FILES "${made}/weir.fish" DESTINATION "${share}/fish/vendor_completions.d" COMPONENT node)
install(FILES config/prometheus/alerts.yaml DESTINATION "${share}/weir" COMPONENT node)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION "${docs}" COMPONENT node)
install(DIRECTORY docs DESTINATION "${docs}" COMPONENT node)
install(DIRECTORY config/examples DESTINATION "${docs}/config" COMPONENT node)
foreach(library libjs-chart.js node-dagre-layout)
  install(FILES /usr/share/doc/${library}/copyright DESTINATION "${docs}" RENAME copyright.${library} OPTIONAL COMPONENT node)
endforeach()
install(FILES messages/schemas/apm.capnp messages/schemas/batch.capnp messages/schemas/bus.capnp
  messages/schemas/event.capnp messages/schemas/weir.capnp
  DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/weir" COMPONENT node)

# These belong to the machine and not to a prefix, so only the package has them.
install(FILES cmake/package/weir.service DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(FILES cmake/package/default DESTINATION /etc/default RENAME weir COMPONENT service EXCLUDE_FROM_ALL)
install(FILES config/examples/default.yaml DESTINATION /etc/weir RENAME weir.yaml COMPONENT service EXCLUDE_FROM_ALL)

install(TARGETS weir_client weir_messages EXPORT WeirTargets COMPONENT client)
install(DIRECTORY nodes/client/include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}" COMPONENT client)
install(EXPORT WeirTargets NAMESPACE Weir:: DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/Weir" COMPONENT client)
install(FILES cmake/WeirConfig.cmake DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/Weir" COMPONENT client)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Weir project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "telemetry mesh that accounts for every event")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_WEIR_PACKAGE_NAME weir)
set(CPACK_DEBIAN_WEIR_PACKAGE_SECTION net)
set(CPACK_DEBIAN_WEIR_DESCRIPTION "It collects logs, traces and metrics, carries them between sites without loss,
delivers them, and says what is slow and what is failing.")
set(CPACK_DEBIAN_WEIR_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_WEIR_PACKAGE_DEPENDS "adduser, ca-certificates, init-system-helpers, procps, tzdata")
foreach(script conffiles postinst postrm prerm)
  list(APPEND CPACK_DEBIAN_WEIR_PACKAGE_CONTROL_EXTRA "${PROJECT_SOURCE_DIR}/cmake/package/${script}")
endforeach()

set(CPACK_DEBIAN_DEV_PACKAGE_NAME libweir-dev)
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_DESCRIPTION "This is the C++ client, for find_package(Weir).")
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "capnproto, libcapnp-dev, libexpected-dev, libfmt-dev, \
libspdlog-dev, libssl-dev, libxxhash-dev, libzstd-dev, pkg-config, zlib1g-dev")

include(CPack)
cpack_add_component(node GROUP weir)
cpack_add_component(service GROUP weir)
cpack_add_component(client GROUP dev)
