package local;

import io.apicurio.common.apps.config.DynamicConfigPropertyList;
import java.util.List;
import javax.enterprise.inject.Produces;
import javax.inject.Singleton;

/** The list of settings that the registry's admin pages may change. The tests need none. */
@Singleton
public class NoDynamicSettings {
  @Produces
  @Singleton
  DynamicConfigPropertyList none() {
    return new DynamicConfigPropertyList(List.of());
  }
}
