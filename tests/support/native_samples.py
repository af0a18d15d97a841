"""Small projects in C, C++ and C#, each with code that its tests run and code that they do not."""

C = {
    "src/rates.h": """\
#define API
#define VAT 20
#define HALF(price) ((price) / 2)
API int rate(int day);
API int refund(int price);
static inline int with_vat(int price) {
    return price + price * VAT / 100;
}
""",
    "src/rates.c": """\
#define _GNU_SOURCE
#include <string.h>
#include "rates.h"

int rate(int day) {
    int unused;
    if (day < 0)
        return -1;
    switch (day) {
    case 6:
        return 15;
    case 7:
        return 20;
    }
#ifdef LEGACY
    day = day % 5;
#else
    day = day % 7;
#endif
    return with_vat(day * 10) + (strchrnul("a", 'a') == 0);
}

int refund(int price) {
    return price / 2;
}
""",
    "tests/test_rates.c": """\
#include <assert.h>
#include "rates.h"

int main(void) {
    assert(rate(1) == 12);
    assert(rate(6) == 15);
    return 0;
}
""",
}
C_BUILDS = {
    "cmake": {
        "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.20)
project(rates C)
add_compile_options(-Wall)
include_directories(src)
add_library(rates src/rates.c)
add_executable(test_rates tests/test_rates.c)
target_link_libraries(test_rates rates)
enable_testing()
add_test(NAME rates COMMAND test_rates)
add_test(NAME later COMMAND test_rates)
set_tests_properties(later PROPERTIES DISABLED TRUE)
"""
    },
    "meson": {
        "meson.build": """\
project('rates', 'c')
sources = ['src/rates.c', 'tests/test_rates.c']
test('rates', executable('test_rates', sources, include_directories: 'src'))
"""
    },
    # As in many a Makefile, no object depends on its headers.
    "make": {
        ".gitignore": "*.o\n/test_rates\n",
        "Makefile": """\
CFLAGS = -Wall -Isrc
all: src/rates.o
test_rates: src/rates.o tests/test_rates.o
\t$(CC) -o $@ $^
test: test_rates
\t./test_rates
""",
    },
}

GOOGLETEST = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.20)
project(cart CXX)
find_package(GTest REQUIRED)
add_executable(cart_test cart_test.cc)
target_link_libraries(cart_test GTest::gtest_main)
enable_testing()
add_test(NAME cart COMMAND cart_test)
""",
    "cart.h": """\
#pragma once
#include <vector>
#define EXPORT
namespace shop {
class EXPORT Cart {
 public:
  void Add(int price) { prices_.push_back(price); }
  int Total() const {
    int sum = 0;
    for (int price : prices_) { sum += price; }
    return sum;
  }
  int Count() const { return prices_.size(); }
 private:
  std::vector<int> prices_;
};
}
""",
    "cart_test.cc": """\
#include <gtest/gtest.h>
#include "cart.h"

TEST(Cart, Adds) {
  shop::Cart cart;
  cart.Add(2);
  EXPECT_EQ(cart.Total(), 2);
}

TEST(Cart, Counts) {
  shop::Cart().Count();
  GTEST_SKIP();
}
""",
}

# The usual test frameworks come from NuGet. This adapter stands in for one, so that the SDK's own
# runner and its reports are used with no download.
_ADAPTER = """\
using System.Reflection;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

public class FactAttribute : Attribute { public string Skip { get; set; } }

public static class Assert {
    public static void Equal(int wanted, int found) {
        if (wanted != found) throw new Exception($"Wanted {wanted}, found {found}");
    }
}

[FileExtension(".dll"), DefaultExecutorUri(Name), ExtensionUri(Name)]
public class Adapter : ITestDiscoverer, ITestExecutor {
    const string Name = "executor://facts";
    public void DiscoverTests(
        IEnumerable<string> s, IDiscoveryContext c, IMessageLogger l, ITestCaseDiscoverySink k) {}
    public void RunTests(IEnumerable<TestCase> tests, IRunContext c, IFrameworkHandle h) {}
    public void Cancel() {}
    public void RunTests(IEnumerable<string> sources, IRunContext c, IFrameworkHandle handle) {
        var source = sources.First();
        var types = Assembly.LoadFrom(source).GetTypes();
        foreach (var method in types.SelectMany(type => type.GetMethods())) {
            if (method.GetCustomAttribute<FactAttribute>() is not { } fact) continue;
            var name = $"{method.DeclaringType}.{method.Name}";
            var result = new TestResult(new TestCase(name, new Uri(Name), source));
            result.Outcome = fact.Skip == null ? TestOutcome.Passed : TestOutcome.Skipped;
            try {
                var owner = Activator.CreateInstance(method.DeclaringType);
                if (fact.Skip == null) method.Invoke(owner, null);
            } catch (TargetInvocationException error) {
                result.Outcome = TestOutcome.Failed;
                result.ErrorMessage = error.InnerException.Message;
                result.ErrorStackTrace = error.InnerException.StackTrace.Split('\\n', 2)[1];
            }
            handle.RecordResult(result);
        }
    }
}
"""
CSHARP = {
    ".gitignore": "bin/\nobj/\n",
    "nuget.config": "<configuration><packageSources><clear/></packageSources></configuration>\n",
    "Directory.Build.props": """\
<Project><PropertyGroup>
  <TargetFramework>net10.0</TargetFramework>
  <ImplicitUsings>enable</ImplicitUsings>
</PropertyGroup></Project>
""",
    "Shop.slnx": """\
<Solution>
  <Project Path="Shop/Shop.csproj"/><Project Path="Shop.Tests/Shop.Tests.csproj"/>
  <Project Path="Facts/Facts.TestAdapter.csproj"/>
</Solution>
""",
    "Facts/Facts.TestAdapter.csproj": """\
<Project Sdk="Microsoft.NET.Sdk"><ItemGroup>
  <Reference Private="false"
    Include="$(MSBuildExtensionsPath)Microsoft.VisualStudio.TestPlatform.ObjectModel.dll"/>
</ItemGroup></Project>
""",
    "Facts/Adapter.cs": _ADAPTER,
    "Shop/Shop.csproj": '<Project Sdk="Microsoft.NET.Sdk"/>\n',
    "Shop/Rates.cs": """\
namespace Shop;

public class Rates
{
    private int calls;
    public int Vat => 20;
    public int Deposit => 50;

    public int Rate(int day)
    {
        int unused;
        Count();
        if (day < 0)
            return -1;
        switch (day)
        {
            case 6 when calls > 0:
                return 15;
            case 7:
                return 20;
        }
        return WithVat(day * 10);
    }

    public int Refund(int price)
    {
        return price / 2;
    }

    private int WithVat(int price) => price + price * Vat / 100;
    private void Count() => calls += 1;
}
""",
    "Shop.Tests/Shop.Tests.csproj": """\
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <IsTestProject>true</IsTestProject>
    <GenerateRuntimeConfigurationFiles>true</GenerateRuntimeConfigurationFiles>
    <GenerateDependencyFile>false</GenerateDependencyFile>
  </PropertyGroup>
  <ItemGroup>
    <Reference Include="$(MSBuildExtensionsPath)testhost.dll"/>
    <ProjectReference Include="../Shop/Shop.csproj;../Facts/Facts.TestAdapter.csproj"/>
  </ItemGroup>
</Project>
""",
    "Shop.Tests/RatesTests.cs": """\
public class RatesTests
{
    [Fact]
    public void Weekday()
    {
        Assert.Equal(12, new Shop.Rates().Rate(1));
    }

    [Fact]
    public void Saturday() => Assert.Equal(15, new Shop.Rates().Rate(6));

    [Fact(Skip = "Not decided")]
    public void Refunds() => Assert.Equal(1, new Shop.Rates().Refund(2));
}
""",
}
